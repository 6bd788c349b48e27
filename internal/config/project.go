package config

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/harness/harness/internal/home"
)

// What a project may hold, from its folder.
const (
	EnvFile    = ".env"
	configFile = ".harness/config.toml"
	mcpFile    = ".mcp.json"
	agentsDir  = ".harness/agents"
)

// skillDirs are where a project keeps skills.
var skillDirs = []string{".harness/skills", ".agents/skills", ".claude/skills"}

// Limits on what can be trusted.
const (
	maxAgents     = 200
	maxSkillFiles = 10_000
	maxSkillBytes = 256 << 20
)

// Project is a folder's own settings. They are read once, so that what is
// checked against the record of trust is what takes effect.
type Project struct {
	Dir string
	// Files has the text of all but the skills, by slash-separated path.
	Files map[string]string
	// Trusted means that the user accepted exactly this content, and Changed
	// that they accepted some other.
	Trusted, Changed bool
	// Accepted has the digest of each file as it was last trusted.
	Accepted map[string]string

	home   home.Dir
	record string
}

func openProject(state home.Dir, dir string) (*Project, error) {
	target, err := filepath.EvalSymlinks(dir)
	if err != nil { // on a cluster, the folder need only exist on the worker
		return &Project{Dir: dir}, nil //nolint:nilerr
	}
	p := &Project{Dir: dir, home: state, record: state.Path("trust", digest(target)+".json")}
	if p.Files, err = readAgents(dir, agentsDir); err != nil {
		return nil, err
	}
	for _, name := range []string{EnvFile, configFile, mcpFile} {
		switch content, err := ReadText(filepath.Join(dir, name)); {
		case err == nil:
			p.Files[name] = content
		case !errors.Is(err, fs.ErrNotExist) && name == configFile: // the others may be another program's
			return nil, err
		}
	}
	if data, err := os.ReadFile(p.record); err == nil && json.Unmarshal(data, &p.Accepted) == nil {
		present, err := p.Digests()
		p.Trusted = err == nil && maps.Equal(present, p.Accepted)
		p.Changed = !p.Trusted
	}
	return p, nil
}

// readAgents returns the Markdown files in a folder under root, by their
// slash-separated path from root.
func readAgents(root, folder string) (map[string]string, error) {
	names, _ := fs.Glob(os.DirFS(root), folder+"/*.[mM][dD]") // the pattern is valid
	if len(names) > maxAgents {
		return nil, fmt.Errorf("%s has more than the limit of %d agents", filepath.Join(root, folder), maxAgents)
	}
	files := map[string]string{}
	for _, name := range names {
		content, err := ReadText(filepath.Join(root, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		files[name] = content
	}
	return files, nil
}

// Digests returns the digest of each file that trust covers.
func (p *Project) Digests() (map[string]string, error) {
	digests, err := skillDigests(p.Dir)
	for name, content := range p.Files {
		digests[name] = digest(content)
	}
	return digests, err
}

// Trust records that the user accepts the content that has these digests.
func (p *Project) Trust(digests map[string]string) error {
	if p.record == "" {
		return fmt.Errorf("%s is not a folder", p.Dir)
	}
	return save(p.home, p.record, digests)
}

// Revoke forgets that the project was trusted.
func (p *Project) Revoke() error { return os.RemoveAll(p.record) }

// extensions names what the project holds beside settings.
func (p *Project) extensions() []string {
	var found []string
	if _, ok := p.Files[mcpFile]; ok {
		found = append(found, mcpFile)
	}
	for _, folder := range slices.Concat([]string{agentsDir}, skillDirs) {
		if entries, _ := os.ReadDir(filepath.Join(p.Dir, folder)); p.Dir != "" && len(entries) > 0 {
			found = append(found, folder)
		}
	}
	return found
}

// skillDigests reads the skill folders. It follows links, as the reader of
// skills does, since a link's target is what takes effect.
func skillDigests(root string) (map[string]string, error) {
	digests, seen, size := map[string]string{}, 0, int64(0)
	var visit func(name string) error
	visit = func(name string) error {
		file := filepath.Join(root, name)
		info, err := os.Stat(file)
		if err != nil { // what cannot be reached has no effect
			return nil //nolint:nilerr
		}
		if seen, size = seen+1, size+info.Size(); seen > maxSkillFiles || size > maxSkillBytes {
			return fmt.Errorf("the skills of %s exceed the limit of %d files or %d MB", root, maxSkillFiles, maxSkillBytes>>20)
		}
		if info.Mode().IsRegular() {
			digests[name], err = fileDigest(file)
			return err
		}
		entries, _ := os.ReadDir(file)
		for _, entry := range entries {
			// Running a skill's script leaves bytecode, and a file browser its index.
			if entry.Name() == "__pycache__" || entry.Name() == ".DS_Store" {
				continue
			}
			if err := visit(name + "/" + entry.Name()); err != nil {
				return err
			}
		}
		return nil
	}
	for _, folder := range skillDirs {
		if err := visit(folder); err != nil {
			return digests, err
		}
	}
	return digests, nil
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func fileDigest(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return fmt.Sprintf("%x", hash.Sum(nil)), errors.Join(err, f.Close())
}

// save writes an owner-only JSON file in a folder of the home.
func save[T any](dir home.Dir, file string, content T) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	if err := dir.Create(); err != nil {
		return err
	}
	if err = os.MkdirAll(filepath.Dir(file), 0o700); err == nil {
		err = home.WriteFile(file, data)
	}
	return dir.Explain(err)
}
