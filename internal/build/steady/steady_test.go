package steady_test

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rcache/buildcache/masked"
	"rcache/internal/build/steady"
	"rcache/internal/testenv"
)

const onePrefix, otherPrefix = "/anna/app-1-aaaaaaaa", "/bert/app-1-bbbbbbbb"

var start = time.Unix(1_700_000_000, 0)

// An installed is a package that a build has just made for a prefix.
type installed struct {
	dir   string
	build steady.Build
}

func install(t *testing.T, prefix string) installed {
	prefixes := []masked.Prefix{{Path: prefix, Label: "own"}, {Path: "/the/stage", Label: steady.StageLabel}}
	return installed{t.TempDir(), steady.Build{Start: start, Prefixes: prefixes, HasCompiler: true}}
}

func (p installed) path(name string) string { return filepath.Join(p.dir, name) }
func (p installed) read(name string) []byte { return testenv.Must(os.ReadFile(p.path(name))) }
func (p installed) steady()                 { testenv.Must(0, steady.Tree(p.dir, p.build)) }

func (p installed) write(name string, content []byte) {
	testenv.Must(0, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	testenv.Must(0, os.WriteFile(p.path(name), content, 0o444))
}

// run runs a script in the package, with its prefix as $P. There, link makes a library of the C code in $1.
func (p installed) run(t *testing.T, script string) {
	testenv.Program(t, "gcc")
	const link = `link() { code=$1; shift; echo "$code" | ` +
		`gcc -g -fdebug-prefix-map=$PWD=/the/stage -shared -fPIC -Wl,--build-id -xc - "$@"; }; `
	cmd := exec.Command("sh", "-ec", link+script)
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), "P="+p.build.Prefixes[0].Path)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func (p installed) section(name, section string) []byte {
	file := testenv.Must(elf.NewFile(bytes.NewReader(p.read(name))))
	return testenv.Must(file.Section(section).Data())
}

func (p installed) id(name string) string { return string(p.section(name, ".note.gnu.build-id")) }

func (p installed) statedChecksum(name string) uint32 {
	link := p.section(name, ".gnu_debuglink")
	return binary.NativeEndian.Uint32(link[len(link)-crc32.Size:])
}

func TestBuildIDsFollowAllButThePrefixes(t *testing.T) {
	one, other := install(t, onePrefix), install(t, otherPrefix)
	for _, p := range []installed{one, other} {
		p.run(t, `
			split() { objcopy --only-keep-debug $1 $1.debug; objcopy --strip-debug --add-gnu-debuglink=$1.debug $1; }
			link 'int n = 1;' -Wl,-rpath,$P/lib -o first; split first; chmod 555 first
			link 'int n = 2;' -Wl,-rpath,$P/lib -o second
			link "#line 1 \"$P/include/n.h\"
				int n = 3;" -o third; split third`)
		p.steady()
	}
	for _, name := range []string{"first", "first.debug", "second", "third", "third.debug"} {
		got := bytes.ReplaceAll(other.read(name), []byte(otherPrefix), []byte(onePrefix))
		if !bytes.Equal(got, one.read(name)) {
			t.Errorf("%s differs in more than its prefix", name)
		}
	}
	if one.id("first") == one.id("second") || one.id("first") != one.id("first.debug") {
		t.Error("the ids do not tell the libraries apart, or do not match the debug information")
	}
	if got, want := one.statedChecksum("first"), crc32.ChecksumIEEE(one.read("first.debug")); got != want {
		t.Errorf("the link to the debug information has the checksum %x, not %x", got, want)
	}
	if mode := testenv.Must(os.Stat(one.path("first"))).Mode(); mode != 0o555 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestBuildIDsThatOthersKnowStay(t *testing.T) {
	const library = `link 'int n;' -Wl,-rpath,$P/lib -o lib; `
	for name, c := range map[string]struct {
		script      string
		hasCompiler bool
	}{
		"a copy of the system's": {`echo 'int n;' | gcc -shared -Wl,--build-id -xc - -o lib`, true},
		"a vendor's":             {library, false},
		"files named by id":      {library + "mkdir .build-id", true},
		"shared debug data":      {library + "echo id > id; objcopy --add-section .gnu_debugaltlink=id lib user", true},
	} {
		p := install(t, onePrefix)
		p.build.HasCompiler = c.hasCompiler
		p.run(t, c.script)
		before := p.id("lib")
		p.steady()
		if p.id("lib") != before {
			t.Errorf("%s: the id has changed", name)
		}
	}
}

func gzipped(at time.Time) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.ModTime = at
	testenv.Must(io.WriteString(w, "text"))
	testenv.Must(0, w.Close())
	return out.Bytes()
}

// archiveOf gives each member an odd size, a time and an owner.
func archiveOf(owner int, times ...int64) []byte {
	archive := []byte("!<arch>\n")
	for _, at := range times {
		archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8d%-10d`\nodd\n", "a.o/", at, owner, owner, 644, 3)
	}
	return archive
}

func TestOnlyTheTimesOfThisBuildAreCleared(t *testing.T) {
	now, longAgo := start.Add(time.Minute), start.AddDate(-1, 0, 0)
	cases := map[string]struct{ before, after []byte }{
		"new.gz": {gzipped(now), gzipped(time.Time{})},
		"old.gz": {gzipped(longAgo), gzipped(longAgo)},
		"new.a":  {archiveOf(1000, longAgo.Unix(), now.Unix()), archiveOf(0, 0, 0)},
		"old.a":  {archiveOf(1000, longAgo.Unix()), archiveOf(1000, longAgo.Unix())},
	}
	p := install(t, onePrefix)
	for name, c := range cases {
		p.write(name, c.before)
	}
	p.steady()
	for name, c := range cases {
		if got := p.read(name); !bytes.Equal(got, c.after) {
			t.Errorf("%s is %q, not %q", name, got, c.after)
		}
	}
}

func TestARecordKeepsOnlyTheDigestsThatStayRight(t *testing.T) {
	p := install(t, onePrefix)
	p.write("bin/a,b", []byte("#!"+onePrefix+"/bin/python"))
	p.write("lib/plain.py", []byte("n = 1"))
	p.write("lib/data.gz", gzipped(start))
	const record = "lib/app.dist-info/RECORD"
	lines := func(lines ...string) string { return strings.Join(lines, "\r\n") + "\r\n" }
	before := lines(`"../bin/a,b",sha256=a,1`, "plain.py,sha256=b,2", "data.gz,sha256=c,3", "gone,sha256=d,4")
	p.write(record, []byte(before))
	p.steady()
	want := lines(`"../bin/a,b",,`, "plain.py,sha256=b,2", "data.gz,,", "gone,sha256=d,4")
	if got := string(p.read(record)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// No content may fail a build, and only a RECORD may change its size.
func FuzzAnyFileIsSteadiedOnce(f *testing.F) {
	f.Add(gzipped(start))
	f.Add(gzipped(start)[:8])
	f.Add(archiveOf(1000, start.Unix()))
	f.Add([]byte(elf.ELFMAG + "\x02\x01\x01" + strings.Repeat("\x00", 57) + onePrefix))
	f.Add([]byte("file,sha256=a,1\n" + onePrefix + ",,\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		p := install(t, onePrefix)
		p.write("file", content)
		p.write("app.dist-info/RECORD", content)
		p.steady()
		once := p.read("file")
		p.steady()
		if len(once) != len(content) || !bytes.Equal(p.read("file"), once) {
			t.Errorf("%q became %q, and then %q", content, once, p.read("file"))
		}
	})
}
