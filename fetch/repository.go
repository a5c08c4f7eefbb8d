package fetch

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"rcache/internal/text/redact"
)

// fromRepository checks a source out of its repository, and packs it into part.
func (f *Fetcher) fromRepository(ctx context.Context, part *partial, src Source) error {
	if err := part.usable(ctx); err != nil {
		return err
	}
	if err := src.checkWords(); err != nil {
		return err
	}
	if src.Kind == Git && src.Commit == "" {
		commit, err := f.askRemote(ctx, src)
		if err != nil {
			return err
		}
		src.Commit = commit
	}
	release, err := f.hosts.acquire(ctx, repositoryHost(src.URL()))
	if err != nil {
		return err
	}
	defer release()
	scratch, err := os.MkdirTemp("", "rcache-checkout-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	dir := filepath.Join(scratch, "tree")
	bookkeeping, err := f.checkOut(ctx, src, dir)
	if err != nil {
		return err
	}
	part.reset()
	return pack(part, dir, src.checkoutName(), bookkeeping)
}

// checkOut puts a source in dir, whose parent it may use as it likes. It returns
// the name of any folders in which the program keeps data that differ between runs.
func (f *Fetcher) checkOut(ctx context.Context, src Source, dir string) (bookkeeping string, err error) {
	var args []string
	option := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	switch src.Kind {
	case Git:
		upstream := checkout{
			git: f.remoteGit, scratch: filepath.Dir(dir),
			submodule: f.upstreamSubmodule, largeFiles: f.upstreamLargeFiles,
		}
		return "", upstream.make(ctx, src, dir)
	case Subversion:
		args = []string{"export", "--quiet", "--non-interactive", "--native-eol", "LF"}
		option("--revision", src.Revision)
		args = append(args, "--", src.URL(), dir)
	case Mercurial:
		args = []string{"clone", "--quiet", "--noninteractive"}
		bookkeeping = ".hg"
		option("--rev", src.Revision)
		args = append(args, "--", src.URL(), dir)
	case CVS:
		root, module, _ := strings.Cut(src.URL(), "%module=")
		args = []string{"-f", "-Q", "-d", root, "checkout", "-d", filepath.Base(dir)}
		bookkeeping = "CVS"
		option("-r", src.Branch)
		option("-D", src.Date)
		args = append(args, "--", cmp.Or(module, "."))
	default:
		return "", fmt.Errorf("%q is not a kind of source", src.Kind)
	}
	_, err = program{name: string(src.Kind), dir: filepath.Dir(dir)}.run(ctx, "", args...)
	return bookkeeping, err
}

// checkWords refuses text that a program could take for an option, or for more than one name.
func (s Source) checkWords() error {
	if s.URL() == "" {
		return errors.New("the repository has no URL")
	}
	for _, word := range []string{s.URL(), s.Commit, s.Tag, s.Branch, s.Revision, s.Date} {
		if strings.HasPrefix(word, "-") || strings.ContainsAny(word, "\x00\r\n") {
			return fmt.Errorf("%q cannot name a repository or a revision", Redact(word))
		}
	}
	if strings.ContainsAny(s.Tag+s.Branch, " :*?[\\^~") || strings.Contains(s.Tag+"/"+s.Branch, "..") {
		return fmt.Errorf("%q cannot name a tag or a branch", s.ref())
	}
	return nil
}

func repositoryHost(address string) string {
	if u, err := parseURL(address); err == nil {
		return u.Host
	}
	host, _, _ := strings.Cut(address, ":")
	return host
}

// A program is a version control system's own command.
type program struct {
	name string
	dir  string
	env  []string // nil for this process's
}

// run returns the program's output, or an error with its complaints.
func (p program) run(ctx context.Context, input string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, p.name, args...)
	cmd.Dir = p.dir
	cmd.Env = p.env
	cmd.WaitDelay = time.Second
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // A shared ssh connection may outlive the program.
		return stdout.String(), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("this source needs the program %s; install it: %w", p.name, exec.ErrNotFound)
	}
	complaint := strings.Join(strings.Fields(stderr.String()), " ")
	for _, arg := range args { // CVS's roots have no scheme by which to find them in a text.
		if hidden := Redact(arg); hidden != arg && strings.Contains(arg, "@") {
			complaint = strings.ReplaceAll(complaint, arg, hidden)
		}
	}
	return "", fmt.Errorf("%s: %s (%w)", p.name, redact.Text(complaint), err)
}

// packTime is the time of every packed file: 2000-01-01. Zero would upset builds that write zip files.
const packTime = 946684800

// pack writes dir as a tar.gz with the one top folder top. The bytes depend only
// on names, contents and who may execute, not on the clock, the umask or the owner.
func pack(w io.Writer, dir, top, omit string) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	compressed := gzip.NewWriter(buffered)
	compressed.ModTime = time.Unix(0, 0)
	archive := tar.NewWriter(compressed)
	err := filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if entry.IsDir() && entry.Name() == omit {
			return fs.SkipDir
		}
		return packEntry(archive, file, top+file[len(dir):])
	})
	if err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	if err := compressed.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func packEntry(archive *tar.Writer, file, name string) error {
	info, err := os.Lstat(file)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o755, ModTime: time.Unix(packTime, 0)}
	switch {
	case info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		return archive.WriteHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case info.Mode()&0o100 == 0:
		header.Mode = 0o644
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return err
}

// environWithout returns this process's environment without the named variables.
func environWithout(names string) []string {
	unwanted := strings.Fields(names)
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(unwanted, name)
	})
}
