//go:build unix

package runner_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func newSkills(digest string, files ...adapter.File) adapter.Skills {
	return adapter.Skills{{Name: "count", Digest: digest, Files: func(context.Context) ([]adapter.File, error) { return files, nil }}}
}

func newPreparedPlace(t *testing.T, skills adapter.Skills) (*adapter.Request, *runner.Place) {
	req, _ := adaptertest.Request(t)
	req.Skills = skills
	place, err := runner.Prepare(req, runner.Setup{})
	if err != nil {
		t.Fatal(err)
	}
	return req, place
}

func TestSkillsAreLaidOnceAndReplacedWhole(t *testing.T) {
	req, place := newPreparedPlace(t, newSkills("1", adapter.File{Path: "SKILL.md"}, adapter.File{Path: "scripts/run", Executable: true}))
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			if err := place.SkillsAt(t.Context(), ".acme/skills"); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	script := filepath.Join(place.Home, ".acme/skills/count/scripts/run")
	if info, err := os.Stat(script); err != nil || info.Mode()&0o100 == 0 {
		t.Fatalf("the script is %v, %v", info, err)
	}
	req.Skills[0].Files = func(context.Context) ([]adapter.File, error) { return nil, errors.New("read again") }
	if err := place.SkillsAt(t.Context(), ".acme/skills"); err != nil {
		t.Fatal(err)
	}
	req.Skills = newSkills("2", adapter.File{Path: "SKILL.md"})
	if err := place.SkillsAt(t.Context(), ".acme/skills"); err != nil {
		t.Fatal(err)
	}
	left, _ := os.ReadDir(filepath.Join(place.Home, ".acme"))
	if _, err := os.Stat(script); err == nil || len(left) != 1 {
		t.Errorf("the old script or staged files are left: %v", left)
	}
}

func TestLinksInTheHomeLeadNowhere(t *testing.T) {
	_, place := newPreparedPlace(t, newSkills("1", adapter.File{Path: "SKILL.md"}))
	outside := t.TempDir()
	victim := filepath.Join(outside, "victim")
	if err := errors.Join(os.WriteFile(victim, []byte("kept"), 0o600),
		os.Symlink(outside, filepath.Join(place.Home, ".acme")), os.Symlink(victim, filepath.Join(place.Home, "settings"))); err != nil {
		t.Fatal(err)
	}
	_, err := place.WriteHome(".acme/victim", nil)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	lent, _ := place.Lend(t.Context(), runner.LoginFile{Source: victim, Name: ".acme/login"})
	if err == nil || place.SkillsAt(t.Context(), ".acme/skills") == nil || lent {
		t.Error("a write went through a linked directory")
	}
	if _, err := place.WriteHome("settings", nil); err != nil {
		t.Error(err)
	}
	files, _ := os.ReadDir(outside)
	if text, _ := os.ReadFile(victim); string(text) != "kept" || len(files) != 1 {
		t.Errorf("outside are %v and %q", files, text)
	}
}

func TestUnusedSkillsAreRemovedInTime(t *testing.T) {
	req, place := newPreparedPlace(t, nil)
	lay := func(digest string) string {
		req.Skills = newSkills(digest, adapter.File{Path: "SKILL.md"})
		root, err := place.Skills(t.Context(), "")
		if err != nil {
			t.Fatal(err)
		}
		return root
	}
	unused, used, recent := lay("1"), lay("2"), lay("3")
	longAgo := time.Now().Add(-runner.ShelfLife - time.Hour)
	for _, dir := range []string{unused, used, filepath.Join(used, "..", ".swept")} {
		if err := os.Chtimes(dir, longAgo, longAgo); err != nil {
			t.Fatal(err)
		}
	}
	lay("2")
	for dir, want := range map[string]bool{unused: false, used: true, recent: true} {
		if _, err := os.Stat(dir); (err == nil) != want {
			t.Errorf("%s: %v", dir, err)
		}
	}
}
