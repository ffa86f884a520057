package adapter

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
)

// Skill is a directory in the SKILL.md format.
type Skill struct {
	// Name is a slug, and the directory's name.
	Name        string
	Description string
	// Digest changes whenever the files do.
	Digest string
	// Files reads the directory's files, SKILL.md among them.
	Files func(context.Context) ([]File, error)
}

// File is a file of a skill.
type File struct {
	// Path is relative to the skill's directory, with forward slashes.
	Path       string
	Content    []byte
	Executable bool
}

// Skills are an agent's skills for one run, in the order of their names.
type Skills []Skill

// Digest is a short name that changes whenever the skills do.
func (s Skills) Digest() string {
	h := sha256.New()
	for _, skill := range s {
		h.Write([]byte(skill.Name + "\x00" + skill.Digest + "\x00"))
	}
	return hex.EncodeToString(h.Sum(nil)[:8])
}
