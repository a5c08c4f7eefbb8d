package info

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"rcache/internal/recipe/repo"
	"rcache/internal/text/suggest"
)

// Search names the recipes that have all the tags and, if there are patterns,
// match one. A pattern is part of a name, or a whole name with wildcards.
// Finding nothing is an error, which suggests what may have been meant.
func Search(stack *repo.Stack, patterns, tags []string) ([]string, error) {
	names := published(stack)
	for _, tag := range tags {
		tagged, ok := stack.Tags()[tag]
		if !ok {
			known := slices.Sorted(maps.Keys(stack.Tags()))
			return nil, fmt.Errorf("no recipe has the tag %s%s", tag, suggest.Hint(tag, known))
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(tagged, name) })
	}
	if len(patterns) > 0 {
		names = slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
		})
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return !stack.Has(name) }); len(names) > 0 {
		return names, nil
	}
	var hint string
	if len(patterns) == 1 && len(tags) == 0 {
		hint = suggest.Hint(patterns[0], stack.Names())
	}
	return nil, fmt.Errorf("no recipe matches%s", hint)
}

func matches(pattern, name string) bool {
	pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	whole, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
	return whole || strings.Contains(name, pattern)
}
