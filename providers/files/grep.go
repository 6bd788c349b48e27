package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/harness/harness/agent"
	"github.com/harness/harness/internal/edit"
)

type grepArgs struct {
	RegexPattern string `json:"regex_pattern"`
	Directory    string `json:"directory,omitempty"`
	GlobPattern  string `json:"glob_pattern,omitempty"`
	// From is the "file:line" at which an earlier page stopped. Unlike a count of
	// matches, it lets a later page skip the files that are done.
	From string `json:"from,omitempty"`
}

// search is one run of grep. One goroutine walks the folders in order of name,
// several search batches of files, and the caller collects the batches in the
// walk's order, so that a page is the same however the work was spread.
type search struct {
	w        *workspace
	start    place
	pattern  *edit.Pattern
	wanted   func(name string) bool
	rules    agent.Rules
	size     int
	fromFile []string
	fromLine int

	batches chan chan batch
	slots   chan struct{}
	running sync.WaitGroup
}

// batch is what some files came to.
type batch struct {
	hits                 []hit
	withheld, unreadable int
}

type hit struct {
	file string
	edit.Match
}

func (h hit) String() string { return fmt.Sprintf("%s:%d:%s\n", quoted(h.file), h.Line, h.Text) }

func (p *provider) grep(ctx context.Context, in grepArgs) (page string, err error) {
	workers := min(runtime.GOMAXPROCS(0), 8)
	s := &search{
		rules:   readingRules(agent.CallFrom(ctx).Session.Settings.Rules),
		size:    pageSize(ctx),
		batches: make(chan chan batch, 16*workers),
		slots:   make(chan struct{}, workers),
	}
	if s.pattern, err = edit.Compile(in.RegexPattern); err != nil {
		return "", err
	}
	if s.wanted, err = edit.Glob(in.GlobPattern); err != nil {
		return "", err
	}
	if in.From != "" {
		colon := strings.LastIndexByte(in.From, ':')
		if s.fromLine, err = strconv.Atoi(in.From[colon+1:]); err != nil || colon < 1 {
			return "", errors.New("from must be FILE:LINE, as an earlier page gave it; leave it out for the first page")
		}
		s.fromFile = strings.Split(in.From[:colon], "/")
	}
	if s.w, s.start, err = p.locate(ctx, in.Directory, reading); err != nil {
		return "", err
	}

	working, stop := context.WithCancel(ctx)
	var walkErr error
	s.running.Go(func() {
		defer close(s.batches)
		walkErr = s.walkStart(working)
	})
	page = s.collect()
	stop()
	for unwanted := range s.batches {
		<-unwanted
	}
	s.running.Wait()
	return page, cmp.Or(ctx.Err(), about(in.Directory, walkErr))
}

func (s *search) collect() string {
	var page strings.Builder
	var withheld, unreadable int
	var more string
batches:
	for next := range s.batches {
		b := <-next
		withheld, unreadable = withheld+b.withheld, unreadable+b.unreadable
		for _, h := range b.hits {
			row := h.String()
			if page.Len() > 0 && page.Len()+len(row) > s.size {
				more = fmt.Sprintf("[More matches follow. Narrow the search, or go on with from=%q.]", h.file+":"+strconv.Itoa(h.Line))
				break batches
			}
			page.WriteString(row)
		}
	}
	if page.Len() == 0 {
		page.WriteString("[No matches. Binary files, links and what .gitignore names are not searched.]\n")
	}
	if withheld > 0 {
		fmt.Fprintf(&page, "[Skipped %d file(s) that may not be read without approval.]\n", withheld)
	}
	if unreadable > 0 {
		fmt.Fprintf(&page, "[Could not read %d file(s) or folder(s).]\n", unreadable)
	}
	return page.String() + more
}

// scan searches some files of a folder, until it has more than a page.
func (s *search) scan(ctx context.Context, dir folder, name string, files []fs.FileInfo) (b batch) {
	size := 0
	full := func() bool { return size > s.size && len(b.hits) > 1 } // so that a hit is left over
	for _, entry := range files {
		if full() || ctx.Err() != nil {
			break
		}
		file := path.Join(name, entry.Name())
		if s.withholds(file) {
			b.withheld++
			continue
		}
		resumed := s.fromFile != nil && file == path.Join(s.fromFile...)
		err := readFile(ctx, dir, entry, func(r io.Reader) error {
			return s.pattern.Search(r, func(m edit.Match) bool {
				if resumed && m.Line < s.fromLine {
					return true
				}
				b.hits = append(b.hits, hit{file, m})
				size += len(file) + len(m.Text)
				return !full()
			})
		})
		if err != nil && !errors.Is(err, edit.ErrBinary) {
			b.unreadable++
		}
	}
	return b
}

// readingRules returns, as deny rules, those that keep a file from being read.
func readingRules(all agent.Rules) agent.Rules {
	return agent.Rules{Deny: slices.DeleteFunc(slices.Concat(all.Deny, all.Ask), func(r agent.Rule) bool {
		return !r.Names(readTool) && (!r.Names(grepTool) || !slices.Contains(all.Deny, r))
	})}
}

// withholds reports whether a search would show what a read would not.
func (s *search) withholds(file string) bool {
	at := place{path.Join(s.start.named, s.within(file)), file}
	if at.holdsSecrets() {
		return true
	}
	if len(s.rules.Deny) == 0 {
		return false
	}
	arguments, _ := json.Marshal(readArgs{FileName: file}) // strings and numbers always encode
	return slices.ContainsFunc([]string{readTool, grepTool}, func(tool string) bool {
		_, denied := s.rules.Denies(agent.Target{Tool: tool, Arguments: arguments, Subjects: at.subjects()})
		return denied
	})
}

// within returns a real name as seen from where the search starts.
func (s *search) within(name string) string {
	if name == s.start.real {
		return "."
	}
	return strings.TrimPrefix(name, s.start.real+"/")
}
