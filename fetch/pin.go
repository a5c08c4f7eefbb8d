package fetch

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// ref returns the tag or branch of a git source, or "" for the default branch.
func (s Source) ref() string { return cmp.Or(s.Tag, s.Branch) }

// RefPath returns where a mirror notes the commit of a git source's tag or
// branch, as one line of text. This is an addition to Spack's layout.
func (s Source) RefPath() string {
	return path.Join("_source-cache/git", urlPath(s.URL()), "refs", cmp.Or(s.ref(), "HEAD")+".commit")
}

// Pin returns the commit that a git source stands for: its own, or else that of
// its tag or branch. Mirrors are asked first, so that a site builds what it has
// mirrored, and then upstream. Offline, the last answer is used again.
func (f *Fetcher) Pin(ctx context.Context, src Source) (string, error) {
	return f.pin(ctx, src, true)
}

// Latest is like Pin, but turns to the mirrors only if upstream cannot say.
func (f *Fetcher) Latest(ctx context.Context, src Source) (string, error) {
	return f.pin(ctx, src, f.opts.Offline)
}

func (f *Fetcher) pin(ctx context.Context, src Source, mirrorsFirst bool) (string, error) {
	if src.Commit != "" {
		return src.Commit, nil
	}
	paths, err := src.Paths()
	if err != nil {
		return "", err
	}
	if err := src.checkWords(); err != nil {
		return "", err
	}
	if mirrorsFirst {
		if commit := f.askMirrors(ctx, src, paths); commit != "" {
			return commit, nil
		}
	}
	commit, err := f.askRemote(ctx, src)
	if err == nil {
		// The note only serves a later run without a network.
		_ = f.downloads.Put(ctx, src.RefPath(), strings.NewReader(commit), int64(len(commit)))
		return commit, nil
	}
	err = fmt.Errorf("cannot find the commit of %s in %s: %w", cmp.Or(src.ref(), "HEAD"), Redact(src.URL()), err)
	if errors.Is(err, ErrOffline) {
		commit = f.readRef(ctx, inStore(f.downloads, src.RefPath()))
	} else if !mirrorsFirst {
		commit = f.askMirrors(ctx, src, paths)
		if commit != "" {
			f.warnf("using a mirror's commit: %v", err)
		}
	}
	if commit == "" {
		return "", err
	}
	return commit, nil
}

func (f *Fetcher) askMirrors(ctx context.Context, src Source, paths Paths) string {
	for _, m := range f.mirrors {
		if commit := f.readRef(ctx, m.locate(src.RefPath())); commit != "" {
			return commit
		}
		if commit := f.readPackedHead(ctx, m.locate(paths.Alias), src.ref()); commit != "" {
			return commit
		}
	}
	return ""
}

// askRemote returns the commit that upstream has for a source's tag or branch.
func (f *Fetcher) askRemote(ctx context.Context, src Source) (string, error) {
	if f.opts.Offline && !isLocal(src.URL()) {
		return "", ErrOffline
	}
	release, err := f.hosts.acquire(ctx, repositoryHost(src.URL()))
	if err != nil {
		return "", err
	}
	defer release()
	// Recipes mix up tags and branches, as "git clone --branch" takes either.
	tag, branch := "refs/tags/"+src.ref(), "refs/heads/"+src.ref()
	names := []string{"HEAD"}
	if src.Tag != "" {
		names = []string{tag + "^{}", tag, branch}
	} else if src.Branch != "" {
		names = []string{branch, tag + "^{}", tag}
	}
	listing, err := f.remoteGit(os.TempDir()).run(ctx, "", append([]string{"ls-remote", "--", src.URL()}, names...)...)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		for line := range strings.Lines(listing) {
			if commit, ok := strings.CutSuffix(line, "\t"+name+"\n"); ok {
				return commit, nil
			}
		}
	}
	return "", errors.New("the repository has no such tag or branch")
}

// glance calls read with the file at a location, if it can be opened.
func (f *Fetcher) glance(ctx context.Context, at location, read func(io.Reader)) {
	err := f.retry(ctx, at, func(func()) error {
		body, err := at.open(ctx, 0)
		if err != nil {
			return err
		}
		defer body.Close()
		read(body)
		return nil
	})
	if ctx.Err() == nil && err != nil {
		f.warnOfMirror(Attempt{at.name, err, at.mirror})
	}
}

// readRef returns the commit that a note at a RefPath holds, or "".
func (f *Fetcher) readRef(ctx context.Context, at location) string {
	var text []byte
	f.glance(ctx, at, func(body io.Reader) { text, _ = io.ReadAll(io.LimitReader(body, 64)) })
	if commit := strings.TrimSpace(string(text)); isCommit(commit) {
		return commit
	}
	return ""
}

// readPackedHead returns the commit of a checkout that Spack packed, or "". The
// checkout must know ref, or it is left over from a recipe that named another.
func (f *Fetcher) readPackedHead(ctx context.Context, at location, ref string) string {
	var refs map[string]string
	f.glance(ctx, at, func(body io.Reader) { refs = readPackedRefs(body) })
	head := refs["HEAD"]
	if name, symbolic := strings.CutPrefix(head, "ref: "); symbolic {
		head = refs[name]
	}
	knowsRef := refs["refs/tags/"+ref]+refs["refs/heads/"+ref]+refs["refs/remotes/origin/"+ref] != ""
	if isCommit(head) && (ref == "" || knowsRef) {
		return head
	}
	return ""
}

// readPackedRefs returns HEAD and the refs in the .git folder of a tar.gz, as far as it can be read.
func readPackedRefs(r io.Reader) map[string]string {
	refs := map[string]string{}
	plain, err := gzip.NewReader(r)
	if err != nil {
		return refs
	}
	archive := tar.NewReader(plain)
	for {
		header, err := archive.Next()
		if err != nil {
			return refs
		}
		_, name, _ := strings.Cut(path.Clean(header.Name), "/")
		name, inside := strings.CutPrefix(name, ".git/")
		if !inside || name != "HEAD" && name != "packed-refs" && !strings.HasPrefix(name, "refs/") {
			continue
		}
		text, _ := io.ReadAll(io.LimitReader(archive, 64<<20))
		if name != "packed-refs" {
			refs[name] = strings.TrimSpace(string(text))
			continue
		}
		for line := range strings.Lines(string(text)) {
			if id, name, ok := strings.Cut(strings.TrimSpace(line), " "); ok && refs[name] == "" {
				refs[name] = id
			}
		}
	}
}
