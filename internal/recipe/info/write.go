package info

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/internal/text/suggest"
)

// A Format renders one recipe.
type Format func(*recipe.Recipe) []byte

// JSON renders the Summary of a recipe on one line.
func JSON(r *recipe.Recipe) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(Summarize(r)) // It holds only strings, numbers and booleans.
	return line.Bytes()
}

// published names every recipe of the configured repositories.
func published(stack *repo.Stack) []string {
	return slices.DeleteFunc(slices.Clone(stack.Names()), func(name string) bool {
		_, ok := stack.Published(name)
		return !ok
	})
}

// Write shows recipes in order, with a separator between them; no names means
// all. It shows those that load, and returns the errors of the others joined.
func Write(
	ctx context.Context, out io.Writer, stack *repo.Stack, names []string, format Format, separator string,
) error {
	all := len(names) == 0
	if all {
		names = published(stack)
	}
	requests := slices.Clone(names)
	for i, name := range names {
		if repo.Provided(name) {
			requests[i], _ = stack.Published(name)
		}
	}
	var (
		mu       sync.Mutex
		ready    = map[int][]byte{}
		next     int
		gap      string
		writeErr error
	)
	failures := make([]error, len(names))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err := stack.LoadAll(ctx, requests, func(i int, r *recipe.Recipe, err error) {
		var text []byte
		switch {
		case err == nil:
			text = format(r)
		case !errors.Is(err, recipe.ErrNotFound):
			failures[i] = err
		case !all:
			failures[i] = notFound(stack, names[i], err)
		}
		mu.Lock()
		defer mu.Unlock()
		ready[i] = text
		for text, ok := ready[next]; ok && writeErr == nil; text, ok = ready[next] {
			if text != nil {
				_, writeErr = fmt.Fprintf(out, "%s%s", gap, text)
				gap = separator
			}
			delete(ready, next)
			next++
		}
		if writeErr != nil {
			stop()
		}
	})
	if writeErr != nil {
		return writeErr
	}
	if err != nil {
		return err
	}
	return errors.Join(failures...)
}

func notFound(stack *repo.Stack, name string, err error) error {
	if providers, _ := stack.Providers(name); len(providers) > 0 {
		return fmt.Errorf("%s is a virtual package, provided by %s", name, strings.Join(providers, ", "))
	}
	others := slices.DeleteFunc(slices.Clone(stack.Names()), func(n string) bool { return n == name })
	return fmt.Errorf("%w%s", err, suggest.Hint(name, others))
}
