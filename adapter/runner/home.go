package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/paperclip/paperclip/adapter"
)

// skillsMarker is the file that names the skills in a directory.
const skillsMarker = ".paperclip-skills"

// InHome calls use with the agent's home. The agent can create symbolic links there and the
// engine is not confined, so an adapter reads and writes the home only in this way.
func (p *Place) InHome(use func(*os.Root) error) error {
	home, err := os.OpenRoot(p.Home)
	if err != nil {
		return err
	}
	return errors.Join(use(home), home.Close())
}

// replaceAtomically calls create to make a file or directory next to name, and renames it to
// name. It is safe while another run of the same agent does the same.
func replaceAtomically(home *os.Root, name string, create func(staged string) error) error {
	if err := home.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	staged := name + "." + rand.Text()
	err := create(staged)
	if err == nil {
		err = home.Rename(staged, name)
	}
	return errors.Join(err, home.RemoveAll(staged))
}

// WriteHome replaces a file in the agent's home, and returns its absolute path. name is
// relative, with forward slashes.
func (p *Place) WriteHome(name string, content []byte) (string, error) {
	return filepath.Join(p.Home, name), p.InHome(func(home *os.Root) error {
		return replaceAtomically(home, name, func(staged string) error { return home.WriteFile(staged, content, 0o600) })
	})
}

// WriteScratch writes a file in the scratch directory, and returns its absolute path. Call
// it before [Place.Run].
func (p *Place) WriteScratch(name string, content []byte) (string, error) {
	file := filepath.Join(p.Scratch, name)
	return file, os.WriteFile(file, content, 0o600)
}

// Skills writes the request's skills to disk as ROOT/layout/NAME/SKILL.md and returns ROOT,
// which holds nothing else and stays the same while the skills do. layout may be empty.
func (p *Place) Skills(ctx context.Context, layout string) (root string, err error) {
	name := path.Join(".paperclip", "skills", p.req.Skills.Digest())
	p.Renew(name)
	return filepath.Join(p.Home, name), p.SkillsAt(ctx, path.Join(name, layout))
}

// ShelfLife is how long [Place.Renew] retains an unused entry.
const ShelfLife = 30 * 24 * time.Hour

// Renew marks an entry of a directory in the agent's home as used. Once a day it also removes
// the sibling entries that have not been used for [ShelfLife].
func (p *Place) Renew(name string) {
	dir, now := path.Dir(name), time.Now()
	_ = p.InHome(func(home *os.Root) error { // what fails only stays longer
		_ = home.Chtimes(name, now, now)
		cleanupMarker := path.Join(dir, ".swept")
		if info, err := home.Lstat(cleanupMarker); err == nil && now.Sub(info.ModTime()) < 24*time.Hour {
			return nil
		}
		entries, err := fs.ReadDir(home.FS(), dir)
		for _, entry := range entries {
			if info, err := home.Lstat(path.Join(dir, entry.Name())); err == nil && now.Sub(info.ModTime()) > ShelfLife {
				_ = home.RemoveAll(path.Join(dir, entry.Name()))
			}
		}
		return errors.Join(err, home.RemoveAll(cleanupMarker), home.Mkdir(cleanupMarker, 0o700))
	})
}

// SkillsAt makes a directory of the agent's home hold the request's skills, as
// name/NAME/SKILL.md, and nothing else. An agent's runs may have different skills at the same
// time, so name should include their digest. The files are copies, never links.
func (p *Place) SkillsAt(ctx context.Context, name string) error {
	digest := p.req.Skills.Digest()
	err := p.InHome(func(home *os.Root) error {
		isInstalled := func() bool {
			_, err := home.Lstat(path.Join(name, skillsMarker+"-"+digest))
			return err == nil
		}
		if isInstalled() {
			return nil
		}
		err := replaceAtomically(home, name, func(staged string) error {
			if err := writeSkills(ctx, home, staged, p.req.Skills); err != nil || isInstalled() {
				return errors.Join(err, fs.ErrExist)
			}
			return errors.Join(home.WriteFile(path.Join(staged, skillsMarker+"-"+digest), nil, 0o600), home.RemoveAll(name))
		})
		if isInstalled() { // perhaps by another run
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot write the agent's skills to %s in its home: %w", name, err)
	}
	return nil
}

func writeSkills(ctx context.Context, home *os.Root, dir string, skills adapter.Skills) error {
	if err := home.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, skill := range skills {
		files, err := skill.Files(ctx)
		for i := 0; i < len(files) && err == nil; i++ {
			name, mode := path.Join(dir, skill.Name, files[i].Path), os.FileMode(0o600)
			if files[i].Executable {
				mode = 0o700
			}
			if err = home.MkdirAll(path.Dir(name), 0o700); err == nil {
				err = home.WriteFile(name, files[i].Content, mode)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", skill.Name, err)
		}
	}
	return nil
}
