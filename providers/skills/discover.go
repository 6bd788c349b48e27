package skills

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/harness/harness/internal/frontmatter"
)

const (
	skillFile        = "SKILL.md"
	maxDepth         = 2 // folders from a root down to a skill
	maxSkills        = 500
	maxFiles         = 500 // in one skill
	maxFileSize      = 1 << 20
	maxName          = 64
	maxDescription   = 1024
	maxCompatibility = 500
)

var (
	validName     = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	resourceTypes = []string{".md", ".json", ".yaml", ".yml", ".csv", ".xml", ".txt"}
	interpreters  = map[string]string{".py": "python3", ".js": "node", ".mjs": "node", ".sh": "bash", ".ps1": "pwsh"}

	errLink = errors.New("symbolic links are not followed: copy it here, or add its target as a root")
)

type header struct {
	Name          string `yaml:"name"`
	Description   string `yaml:"description"`
	Compatibility string `yaml:"compatibility"`
}

func (h header) validate(folder string) error {
	switch {
	case len(h.Name) > maxName || !validName.MatchString(h.Name):
		return fmt.Errorf("its front matter needs a name of up to %d lower-case letters, digits and inner hyphens", maxName)
	case h.Name != folder:
		return fmt.Errorf("its name %q differs from its folder's: rename one", h.Name)
	case h.Description == "" || utf8.RuneCountInString(h.Description) > maxDescription:
		return fmt.Errorf("its front matter needs a description of up to %d characters", maxDescription)
	case utf8.RuneCountInString(h.Compatibility) > maxCompatibility:
		return fmt.Errorf("its compatibility is longer than %d characters", maxCompatibility)
	}
	return nil
}

type skill struct {
	header
	dir, body string
	// resources and scripts are slash-separated paths within dir.
	resources, scripts []string
	// seal is the digest of dir, for a skill that the agent could edit.
	seal string
}

type scanner struct {
	found     catalog
	workspace string
	report    func(path string, err error)
}

func discover(cfg Config, workspace string) catalog {
	sc := scanner{found: catalog{}, workspace: workspace, report: cfg.OnInvalid}
	if sc.report == nil {
		sc.report = func(string, error) {}
	}
	for _, root := range cfg.Roots {
		if !filepath.IsAbs(root) {
			root = filepath.Join(workspace, root)
		}
		sc.search(root, 0)
	}
	return sc.found
}

// list returns a folder's entries in order, but for hidden ones and links.
func (sc scanner) list(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		sc.report(dir, err)
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		hidden, link := strings.HasPrefix(e.Name(), ".") || incidental(e.Name()), e.Type()&fs.ModeSymlink != 0
		if link && !hidden {
			sc.report(filepath.Join(dir, e.Name()), errLink)
		}
		return hidden || link
	})
}

func (sc scanner) search(dir string, depth int) {
	entries := sc.list(dir)
	i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Type().IsRegular() && strings.EqualFold(e.Name(), skillFile) })
	if i >= 0 {
		file := entries[i].Name()
		if err := sc.add(dir, file, slices.Delete(entries, i, i+1)); err != nil {
			sc.report(filepath.Join(dir, file), err)
		}
		return
	}
	for _, e := range entries {
		if e.IsDir() && depth < maxDepth {
			sc.search(filepath.Join(dir, e.Name()), depth+1)
		}
	}
}

func (sc scanner) add(dir, file string, others []fs.DirEntry) error {
	if len(sc.found) == maxSkills {
		return fmt.Errorf("there are more than %d skills", maxSkills)
	}
	data, err := readText(dir, file)
	if err != nil {
		return err
	}
	s := skill{dir: dir}
	if s.header, s.body, err = frontmatter.Parse[header](data); err != nil {
		return err
	}
	s.Description = strings.Join(strings.Fields(s.Description), " ")
	if err := s.validate(filepath.Base(dir)); err != nil {
		return err
	}
	if first, taken := sc.found[s.Name]; taken && first.dir != dir {
		return fmt.Errorf("%s has the same name, and comes first", first.dir)
	}

	for _, e := range others {
		s.include("", e)
		if e.IsDir() {
			for _, inner := range sc.list(filepath.Join(dir, e.Name())) {
				s.include(e.Name(), inner)
			}
		}
	}
	if len(s.resources)+len(s.scripts) > maxFiles {
		return fmt.Errorf("it has more than %d resources and scripts", maxFiles)
	}
	if editable(dir, sc.workspace) {
		if s.seal, err = sealOf(dir); err != nil {
			return err
		}
	}
	sc.found[s.Name] = s
	return nil
}

func (s *skill) include(folder string, e fs.DirEntry) {
	switch name := path.Join(folder, e.Name()); {
	case !e.Type().IsRegular():
	case interpreters[extension(name)] != "":
		s.scripts = append(s.scripts, name)
	case slices.Contains(resourceTypes, extension(name)):
		s.resources = append(s.resources, name)
	}
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// readText reads a file that lies within dir, even if a link has taken its
// place since it was found.
func readText(dir, name string) ([]byte, error) {
	f, err := os.OpenInRoot(dir, filepath.FromSlash(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	return data, err
}
