// Command peers runs the same scripted workloads through the harness and its
// peers, and compares them:
//
//	go run ./bench/peers
//
// It needs go, python3 (3.10 or later) and temporal on PATH. A cell is one
// workload, one contestant and one server, and has fresh processes and
// databases. Everything is measured at the scripted model, the same way for all.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

var (
	only    = flag.String("run", "", "run only the cells whose workload/contestant/server matches this `regexp`")
	long    = flag.Bool("long", false, "run every cell on both servers, with ten times the time limits and no budget")
	smoke   = flag.Bool("smoke", false, "only check that the cells work, with a few steps each")
	list    = flag.Bool("list", false, "list the cells and run none")
	budget  = flag.Duration("budget", 30*time.Minute, "end the run after this long, set-up aside")
	scratch = flag.String("scratch", "", "keep programs, peers and databases in this `folder` (default: under the user's cache)")
	out     = flag.String("out", "", "write peers.md, peers.json and peers.svg to this `folder` (default: the scratch folder)")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	cells := matrix(pattern, *long, *smoke)
	if len(cells) == 0 {
		return fmt.Errorf("no cell matches %q: -list shows them, and -long has more", *only)
	}
	if *list {
		for _, c := range cells {
			fmt.Println(c)
		}
		return nil
	}
	k, err := prepare(ctx, *scratch)
	if err != nil {
		return err
	}
	if *out == "" {
		*out = k.dir
	}
	if err := os.MkdirAll(*out, 0o750); err != nil {
		return err
	}
	r := report{Date: time.Now().UTC(), Versions: k.versions(ctx), Smoke: *smoke}
	var end time.Time
	if !*long && !*smoke {
		end = time.Now().Add(*budget)
	}
	if !*smoke {
		cells = schedule(cells)
	}
	runs := map[string][]result{}
	for i, c := range cells {
		began, res := time.Now(), result{Cell: c.String(), Failure: "not run: the budget was spent"}
		if !end.IsZero() {
			c.limit = min(c.limit, time.Until(end))
		}
		if c.limit > 0 {
			res = k.measure(ctx, c)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted; the finished cells are in %s", *out)
		}
		log.Printf("%2d/%d %-26s %4.0f s  %s", i+1, len(cells), c, time.Since(began).Seconds(), res.describe(c.shows))
		runs[res.Cell] = append(runs[res.Cell], res)
		r.Results = slices.DeleteFunc(r.Results, func(old result) bool { return old.Cell == res.Cell })
		r.Results = append(r.Results, typical(runs[res.Cell], c.shows))
		if err := r.write(*out); err != nil {
			return err
		}
	}
	fmt.Print(r.markdown())
	log.Printf("took %s; wrote %s", time.Since(r.Date).Round(time.Second), filepath.Join(*out, "peers.{md,json,svg}"))
	return nil
}
