package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/pem"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"rcache/internal/testenv"
	"rcache/verify"
)

// TestScript runs testdata/script/*.txtar against the real program. The README
// in that folder describes the commands below.
func TestScript(t *testing.T) {
	root := testenv.Root(t)
	testenv.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(root, "testdata", "script"),
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, testenv.Home(t, env.WorkDir)...)
			env.Setenv("MODULE", root)
			env.Setenv("SPACK_PACKAGES", os.Getenv("SPACK_PACKAGES"))
			env.Values[testKey{}] = env.T()
			return nil
		},
		Cmds: scriptCommands,
	})
}

// scriptCommands may be added to by other files.
var scriptCommands = map[string]func(*testscript.TestScript, bool, []string){
	"need":      scriptCommand("PROGRAM...", need),
	"shared":    scriptCommand("", shared),
	"minio":     scriptCommand("", startMinIO),
	"registry":  scriptCommand("", startRegistry),
	"serve":     scriptCommand("DIR VAR", serveFolder),
	"unserve":   scriptCommand("VAR", unserve),
	"serve-tls": scriptCommand("DIR VAR CERTIFICATE", serveFolderWithTLS),
	"tarball":   scriptCommand("DIR FILE VAR", tarball),
	"sha256":    scriptCommand("FILE VAR", sha256File),
	"expand":    scriptCommand("FILE...", expand),
	"replace":   scriptCommand("FILE OLD NEW", replaceText),
	"flip":      scriptCommand("FILE OFFSET", flip),
	"capture":   scriptCommand("VAR", capture),
	"glob":      scriptCommand("PATTERN VAR", glob),
}

type testKey struct{}

// scriptCommand checks a command's arguments against its usage.
func scriptCommand(
	usage string, run func(*testscript.TestScript, []string),
) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		want := len(strings.Fields(usage))
		if negated || len(args) < want || (len(args) > want && !strings.HasSuffix(usage, "...")) {
			ts.Fatalf("want no ! and the arguments %q", usage)
		}
		run(ts, args)
	}
}

func need(ts *testscript.TestScript, programs []string) {
	for _, program := range programs {
		testenv.Program(ts.Value(testKey{}).(testscript.T), program)
	}
}

func shared(ts *testscript.TestScript, _ []string) {
	dir := filepath.Join(ts.Getenv("MODULE"), "..", "shared")
	if _, err := os.Stat(dir); err != nil {
		ts.Value(testKey{}).(testscript.T).Skip("no reference data:", err)
	}
	ts.Setenv("SHARED", dir)
}

func startMinIO(ts *testscript.TestScript, _ []string) {
	need(ts, []string{"minio"})
	server, err := testenv.NewS3("minio")
	ts.Check(err)
	ts.Defer(server.Stop)
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
	ts.Setenv("S3", "s3://"+testenv.Bucket)
}

func startRegistry(ts *testscript.TestScript, _ []string) {
	need(ts, []string{"docker-registry"})
	server, err := testenv.NewRegistry(testenv.Deletions)
	ts.Check(err)
	ts.Defer(server.Stop)
	ts.Setenv("OCI", server.URL("site/cache"))
}

// stopPath is how unserve reaches the server that a variable names.
const stopPath = "/.stop"

func serveFolder(ts *testscript.TestScript, args []string) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	mux.Handle("/", http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	mux.HandleFunc(stopPath, func(http.ResponseWriter, *http.Request) { server.Listener.Close() })
	ts.Defer(server.Close)
	ts.Setenv(args[1], server.URL)
}

func serveFolderWithTLS(ts *testscript.TestScript, args []string) {
	server := httptest.NewUnstartedServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // a client that refuses the certificate is expected
	server.StartTLS()
	ts.Defer(server.Close)
	ts.Setenv(args[1], server.URL)
	certificate := pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
	writeFile(ts, args[2], string(pem.EncodeToMemory(&certificate)))
}

func unserve(ts *testscript.TestScript, args []string) {
	resp, err := http.Get(ts.Getenv(args[0]) + stopPath)
	ts.Check(err)
	ts.Check(resp.Body.Close())
}

func tarball(ts *testscript.TestScript, args []string) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	dir := ts.MkAbs(args[0])
	ts.Check(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		ts.Check(err)
		link, _ := os.Readlink(path)
		header, err := tar.FileInfoHeader(info, link)
		ts.Check(err)
		header.Name = filepath.Base(dir) + strings.TrimPrefix(path, dir)
		ts.Check(archive.WriteHeader(header))
		if info.Mode().IsRegular() {
			_, err = archive.Write([]byte(ts.ReadFile(path)))
		}
		return err
	}))
	ts.Check(archive.Close())
	ts.Check(compressor.Close())
	writeFile(ts, args[1], packed.String())
	sha256File(ts, args[1:])
}

func sha256File(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[1], verify.Sum([]byte(ts.ReadFile(args[0]))).Hex())
}

// expand leaves alone what is not a set variable, such as a Makefile's $(CC) or $@.
func expand(ts *testscript.TestScript, files []string) {
	variable := regexp.MustCompile(`\$(\w+|\{\w+\})`)
	for _, file := range files {
		writeFile(ts, file, variable.ReplaceAllStringFunc(ts.ReadFile(file), func(use string) string {
			return cmp.Or(ts.Getenv(strings.Trim(use, "${}")), use)
		}))
	}
}

func replaceText(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not contain %q", args[0], args[1])
	}
	writeFile(ts, args[0], strings.ReplaceAll(text, args[1], args[2]))
}

func flip(ts *testscript.TestScript, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	offset, err := strconv.Atoi(args[1])
	ts.Check(err)
	if offset < 0 {
		offset += len(data)
	}
	if offset < 0 || offset >= len(data) {
		ts.Fatalf("%s has only %d bytes", args[0], len(data))
	}
	data[offset] ^= 1
	writeFile(ts, args[0], string(data))
}

func capture(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

func glob(ts *testscript.TestScript, args []string) {
	matches, err := filepath.Glob(ts.MkAbs(args[0]))
	ts.Check(err)
	if len(matches) != 1 {
		ts.Fatalf("want one match, got %q", matches)
	}
	ts.Setenv(args[1], matches[0])
}

func writeFile(ts *testscript.TestScript, name, text string) {
	path := ts.MkAbs(name)
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	ts.Check(os.WriteFile(path, []byte(text), 0o666))
}
