package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// kit is the scratch folder, with every contestant ready to run.
type kit struct {
	dir, source, temporal string
	// corpus is real text for the tool to return: the source of Go's net/http.
	corpus string
}

// prepare builds and installs what an earlier run has not.
func prepare(ctx context.Context, dir string) (k kit, err error) {
	if k.temporal, err = exec.LookPath("temporal"); err != nil {
		return k, fmt.Errorf("the stock server needs Temporal's CLI: %w", err)
	}
	if dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return k, fmt.Errorf("%w: give -scratch", err)
		}
		dir = filepath.Join(dir, "harness-peers")
	}
	if k.dir, err = filepath.Abs(dir); err != nil {
		return k, err
	}
	const module = "github.com/harness/harness"
	folders, err := output(ctx, "go", "list", "-f", "{{.Dir}}", module+"/bench/peers", "net/http")
	if err != nil {
		return k, err
	}
	source, http, _ := strings.Cut(folders, "\n")
	k.source = source
	names, _ := filepath.Glob(filepath.Join(http, "*.go"))
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			return k, err
		}
		k.corpus += string(data)
	}

	log.Printf("building in %s", k.dir)
	_, err = output(ctx, "go", "build", "-ldflags=-s -w", "-o", k.program("")+"/",
		module+"/cmd/starter", module+"/bench/peers/library", module+"/bench/peers/loop")
	if err != nil {
		return k, err
	}
	return k, k.install(ctx)
}

func (k kit) program(name string) string { return filepath.Join(k.dir, "bin", name) }
func (k kit) script(name string) string  { return filepath.Join(k.source, "python", name) }
func (k kit) python() string             { return filepath.Join(k.dir, "venv", "bin", "python") }

func (k kit) install(ctx context.Context) error {
	wanted, err := os.ReadFile(k.script("requirements.txt"))
	if err != nil {
		return err
	}
	stamp := filepath.Join(k.dir, "venv", "requirements.txt")
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, wanted) {
		return nil
	}
	log.Print("installing the Python peers")
	if _, err := output(ctx, "python3", "-m", "venv", filepath.Dir(stamp)); err != nil {
		return err
	}
	if _, err := output(ctx, k.python(), "-m", "pip", "install", "--requirement", k.script("requirements.txt")); err != nil {
		return err
	}
	return os.WriteFile(stamp, wanted, 0o600)
}

// versions describes the machine and what ran on it.
func (k kit) versions(ctx context.Context) []string {
	temporal, _ := output(ctx, k.temporal, "--version")
	python, _ := output(ctx, k.python(), "--version")
	pins, _ := os.ReadFile(k.script("requirements.txt"))
	machine := fmt.Sprintf("%s/%s with %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	return append([]string{machine, runtime.Version(), temporal, python}, regexp.MustCompile(`\S+==\S+`).FindAllString(string(pins), -1)...)
}

func output(ctx context.Context, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
