package locked

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/module"

	"rcache/fetch"
)

// GoProxy is where the go command looks for modules unless it is told otherwise.
const GoProxy = "https://proxy.golang.org"

func parseGoSum(text []byte) (files []File, unpinned []string, err error) {
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		if len(fields) != 3 {
			return nil, nil, fmt.Errorf("%q is no module, version and sum", strings.TrimSpace(line))
		}
		file := File{Ecosystem: Go, Name: fields[0], Version: fields[1], Digest: fields[2], Extension: "zip"}
		if version, isOfGoMod := strings.CutSuffix(file.Version, "/go.mod"); isOfGoMod {
			file.Version = version
			file.Extension = "mod"
		}
		if _, err := file.ProxyPath(); err != nil {
			return nil, nil, err
		}
		switch {
		case !strings.HasPrefix(file.Digest, "h1:"): // the go command too passes over other kinds
		case !isModuleSum(file.Digest):
			unpinned = append(unpinned, file.Name)
		default:
			files = append(files, file)
		}
	}
	return files, unpinned, nil
}

// isModuleSum reports whether "h1:" is followed by a SHA-256 in base64.
func isModuleSum(text string) bool {
	sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(text, "h1:"))
	return err == nil && len(sum) == sha256.Size
}

// ProxyPath returns where a module proxy has a file of Go's.
func (f File) ProxyPath() (string, error) {
	path, err := module.EscapePath(f.Name)
	if err != nil {
		return "", err
	}
	version, err := module.EscapeVersion(f.Version)
	return path + "/@v/" + version + "." + f.Extension, err
}

// goSettings are what the user has told the go command.
type goSettings struct {
	proxies []string
	// private has the patterns of modules whose names no proxy may learn.
	private string
}

func readGoSettings() goSettings {
	configDir, _ := os.UserConfigDir()
	saved, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(configDir, "go", "env"))) // it need not exist
	setting := func(name string) string {
		for line := range strings.Lines(string(saved)) {
			if value, isIt := strings.CutPrefix(line, name+"="); isIt {
				return cmp.Or(os.Getenv(name), strings.TrimSpace(value))
			}
		}
		return os.Getenv(name)
	}
	settings := goSettings{private: cmp.Or(setting("GONOPROXY"), setting("GOPRIVATE"))}
	isSeparator := func(r rune) bool { return r == ',' || r == '|' || r == ' ' }
	for _, proxy := range strings.FieldsFunc(cmp.Or(setting("GOPROXY"), GoProxy), isSeparator) {
		if proxy == "direct" || proxy == "off" {
			break
		}
		if !strings.Contains(proxy, ":/") {
			proxy = "https://" + proxy
		}
		settings.proxies = append(settings.proxies, strings.TrimSuffix(proxy, "/"))
	}
	return settings
}

func (s goSettings) locate(src *fetch.Source, f File) {
	src.ModuleSum = f.Digest
	const advice = ", and only a module proxy can serve it here. Set GOPROXY and GONOPROXY=none."
	if module.MatchPrefixPatterns(s.private, f.Name) {
		src.Instructions = "GOPRIVATE or GONOPROXY keeps it from proxies" + advice
		return
	}
	if len(s.proxies) == 0 {
		src.Instructions = "GOPROXY names no proxy" + advice
	}
	path, _ := f.ProxyPath() // the parser has checked it
	for _, proxy := range s.proxies {
		src.URLs = append(src.URLs, proxy+"/"+path)
	}
}
