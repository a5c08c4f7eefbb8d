package fetch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// NearestTag returns the wanted tag that lies closest before the commit, tag or
// branch of a git source, and how many commits follow it. With no such tag it
// returns "" and the length of the history. It asks upstream, as mirrors keep no history.
func (f *Fetcher) NearestTag(
	ctx context.Context, src Source, wanted func(tag string) bool,
) (tag string, distance int, err error) {
	if f.opts.Offline && !isLocal(src.URL()) {
		return "", 0, ErrOffline
	}
	if err := src.checkWords(); err != nil {
		return "", 0, err
	}
	history, err := os.MkdirTemp("", "rcache-history-")
	if err != nil {
		return "", 0, err
	}
	defer os.RemoveAll(history)
	clone := []string{"clone", "--quiet", "--bare", "--template=", "--filter=tree:0", "--", src.URL(), history}
	if _, err := f.remoteGit("").run(ctx, "", clone...); err != nil {
		return "", 0, err
	}
	git := plainGit(history)
	ref := cmp.Or(src.Commit, src.ref())
	tags, err := git.run(ctx, "", "tag", "--merged", ref)
	if err != nil {
		return "", 0, fmt.Errorf("the repository has no tag, branch or commit %s", ref)
	}
	var matches []string
	for name := range strings.FieldsSeq(tags) {
		if wanted(name) {
			matches = append(matches, "--match="+name)
		}
	}
	span := ref
	if len(matches) > 0 {
		describe := slices.Concat([]string{"describe", "--tags", "--abbrev=0"}, matches, []string{ref})
		tag, err = git.run(ctx, "", describe...)
		if err != nil {
			return "", 0, err
		}
		tag = strings.TrimSpace(tag)
		span = "refs/tags/" + tag + ".." + ref
	}
	count, err := git.run(ctx, "", "rev-list", "--count", span, "--")
	if err == nil {
		distance, err = strconv.Atoi(strings.TrimSpace(count))
	}
	return tag, distance, err
}
