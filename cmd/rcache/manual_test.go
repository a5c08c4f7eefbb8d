package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

func TestExampleRunsFromSourceToRelocatedProgram(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "cc")
	cmd := exec.CommandContext(t.Context(), filepath.Join(testenv.Root(t), "examples", "run.sh"))
	cmd.Env = append(testenv.Home(t, t.TempDir()), "RCACHE="+testenv.Binary(t))
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.HasSuffix(out, []byte("\nHello, world!\n")) {
		t.Errorf("%v\n%s", err, out)
	}
}

// Each user's first page is run as a reader would type it.
func TestFirstPagesOfTheManualRun(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "cc")
	for _, page := range []string{"start-mirror.md", "start-offline.md", "start-ci.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text := testenv.Must(os.ReadFile(filepath.Join(testenv.Root(t), "docs", page)))
			var script []byte
			for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
				script = append(script, block[1]...)
			}
			if !bytes.Contains(script, []byte("rcache build")) && !bytes.Contains(script, []byte("--build")) {
				t.Fatal("the page builds nothing")
			}
			const setUp = `cp -r "$1/examples" . && PATH=$2:$PATH` + "\n"
			cmd := exec.CommandContext(t.Context(), "bash", "-exc", setUp+string(script),
				page, testenv.Root(t), filepath.Dir(testenv.Binary(t)))
			cmd.Dir = t.TempDir()
			cmd.Env = testenv.Home(t, t.TempDir())
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	pages := testenv.Must(filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*.md")))
	pages = append(pages, testenv.Must(filepath.Glob(filepath.Join(testenv.Root(t), "*.md")))...)
	link := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	for _, page := range pages {
		for _, parts := range link.FindAllStringSubmatch(string(testenv.Must(os.ReadFile(page))), -1) {
			target, anchor := page, parts[2]
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(page), parts[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchorsOf(target), anchor) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), parts[0])
			}
		}
	}
}

// anchorsOf spells a page's headings as GitHub and GitLab do.
func anchorsOf(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for line := range strings.Lines(string(testenv.Must(os.ReadFile(page)))) {
		if heading, isHeading := strings.CutPrefix(strings.TrimLeft(line, "#"), " "); isHeading && line[0] == '#' {
			words := punctuation.ReplaceAllString(strings.ToLower(heading), "")
			anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
		}
	}
	return anchors
}
