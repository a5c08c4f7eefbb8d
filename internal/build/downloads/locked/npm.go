package locked

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/fetch"
)

// NPMRegistry is where npm looks for packages unless it is told otherwise.
const NPMRegistry = "https://registry.npmjs.org"

// yarnRegistry is another name of it.
const yarnRegistry = "https://registry.yarnpkg.com"

// InUsualRegistry returns the path of a URL in npm's usual registry, under either name.
func InUsualRegistry(address string) (below string, ok bool) {
	secure := strings.Replace(address, "http://", "https://", 1)
	for _, registry := range []string{NPMRegistry, yarnRegistry} {
		if below, ok := strings.CutPrefix(secure, registry+"/"); ok {
			return below, true
		}
	}
	return "", false
}

// An npmPackage is an entry of either kind of lock file.
type npmPackage struct {
	Name, Version, Resolved, Integrity string
	Link, InBundle, Bundled            bool
	OS                                 json.RawMessage
	// Dependencies holds more entries in the first format, and ranges of versions in the later ones.
	Dependencies json.RawMessage
}

// npmPackages collects the entries of a lock.
type npmPackages struct {
	files    []File
	unpinned []string
}

func (all *npmPackages) add(p npmPackage) {
	isLocal := strings.HasPrefix(p.Resolved, "file:") || strings.HasPrefix(p.Version, "file:")
	if p.Link || p.InBundle || p.Bundled || isLocal || !p.runsOnLinux() {
		return
	}
	if alias, isAlias := strings.CutPrefix(p.Version, "npm:"); isAlias {
		p.Name, p.Version = splitAtVersion(alias)
	}
	address, fragment, _ := strings.Cut(p.Resolved, "#")
	if address == "" && strings.Contains(p.Version, ":") {
		address = p.Version
	} else if address == "" {
		address = NPMRegistry + "/" + p.Name + "/-/" + path.Base(p.Name) + "-" + p.Version + ".tgz"
	}
	digest := strongestDigest(p.Integrity)
	if digest == "" {
		digest = fragment // Yarn's SHA-1
	}
	if !isChecksum(digest) || !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
		all.unpinned = append(all.unpinned, p.Name)
		return
	}
	all.files = append(all.files, File{NPM, p.Name, p.Version, "tgz", digest, address})
}

// runsOnLinux is false for the binaries of other systems, which npm does not fetch either.
func (p npmPackage) runsOnLinux() bool {
	var systems []string
	if json.Unmarshal(p.OS, &systems) != nil {
		return true
	}
	isAllowance := func(system string) bool { return !strings.HasPrefix(system, "!") }
	if slices.ContainsFunc(systems, isAllowance) {
		return slices.Contains(systems, "linux") || slices.Contains(systems, "any")
	}
	return !slices.Contains(systems, "!linux")
}

// splitAtVersion splits NAME@VERSION, in which the name may start with a scope such as @babel/.
func splitAtVersion(text string) (name, version string) {
	scoped := strings.HasPrefix(text, "@")
	name, version, _ = strings.Cut(strings.TrimPrefix(text, "@"), "@")
	if scoped {
		name = "@" + name
	}
	return name, version
}

// strongestDigest returns, in hex, the best of a list such as "sha1-BASE64 sha512-BASE64".
func strongestDigest(integrity string) string {
	var best []byte
	for item := range strings.FieldsSeq(integrity) {
		algorithm, encoded, _ := strings.Cut(item, "-")
		digest, err := base64.StdEncoding.DecodeString(encoded)
		isKnown := slices.Contains([]string{"sha1", "sha256", "sha384", "sha512"}, algorithm)
		if err == nil && isKnown && len(digest) > len(best) {
			best = digest
		}
	}
	return hex.EncodeToString(best)
}

func parsePackageLock(text []byte) (files []File, unpinned []string, err error) {
	var lock struct {
		Packages     map[string]npmPackage
		Dependencies json.RawMessage
	}
	if err := json.Unmarshal(text, &lock); err != nil {
		return nil, nil, err
	}
	var all npmPackages
	if lock.Packages == nil {
		err = all.addNested(lock.Dependencies)
	}
	const folder = "node_modules/"
	for place, p := range lock.Packages {
		if start := strings.LastIndex(place, folder); start >= 0 { // the others are parts of the source
			p.Name = cmp.Or(p.Name, place[start+len(folder):])
			all.add(p)
		}
	}
	return all.files, all.unpinned, err
}

// addNested reads the format of npm 6 and before.
func (all *npmPackages) addNested(dependencies json.RawMessage) error {
	if dependencies == nil {
		return nil
	}
	var byName map[string]npmPackage
	if err := json.Unmarshal(dependencies, &byName); err != nil {
		return err
	}
	for name, p := range byName {
		p.Name = name
		all.add(p)
		if err := all.addNested(p.Dependencies); err != nil {
			return err
		}
	}
	return nil
}

// parseYarnLock reads Yarn 1's format: a line that names a package, and its fields below, indented by two.
func parseYarnLock(text []byte) (files []File, unpinned []string, err error) {
	var entries []npmPackage
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		value = strings.Trim(value, `"`)
		switch {
		case key == "__metadata:":
			return nil, nil, errors.New("Yarn 2 and later state no digests of downloads") //nolint:staticcheck // a name
		case key == "" || strings.HasPrefix(key, "#") || strings.HasPrefix(line, "   "):
		case !strings.HasPrefix(line, " "):
			name, wanted := splitAtVersion(strings.Trim(key, `",:`))
			if alias, isAlias := strings.CutPrefix(wanted, "npm:"); isAlias {
				name, _ = splitAtVersion(alias)
			}
			entries = append(entries, npmPackage{Name: name, Link: true})
		case len(entries) == 0:
			return nil, nil, errors.New("it starts with a field of no package")
		case key == "version":
			entries[len(entries)-1].Version = value
		case key == "integrity":
			entries[len(entries)-1].Integrity = value
		case key == "resolved": // an entry without it is a folder of the source
			entries[len(entries)-1].Resolved = value
			entries[len(entries)-1].Link = false
		}
	}
	var all npmPackages
	for _, p := range entries {
		all.add(p)
	}
	return all.files, all.unpinned, nil
}

// npmSettings are the keys of the user's .npmrc, and of the variables that override it.
type npmSettings map[string]string

func readNPMSettings() npmSettings {
	fromEnvironment := npmSettings{}
	for _, variable := range os.Environ() {
		const start = "npm_config_"
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(strings.ToLower(name), start) && value != "" {
			fromEnvironment[strings.ToLower(name[len(start):])] = value
		}
	}
	home, _ := os.UserHomeDir()
	text, _ := os.ReadFile(cmp.Or(fromEnvironment["userconfig"], filepath.Join(home, ".npmrc"))) // it need not exist
	settings := npmSettings{}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if key, value, isSetting := strings.Cut(line, "="); isSetting {
			value = strings.Trim(strings.TrimSpace(value), `"'`)
			if strings.Contains(value, "${") {
				value = os.ExpandEnv(value)
			}
			settings[strings.ToLower(strings.TrimSpace(key))] = value
		}
	}
	maps.Copy(settings, fromEnvironment)
	return settings
}

// inUsersRegistry moves a URL of the usual registry to the one that the user has for its package.
func (s npmSettings) inUsersRegistry(address string) string {
	below, isUsual := InUsualRegistry(address)
	if !isUsual {
		return address
	}
	scope, _, _ := strings.Cut(strings.NewReplacer("%2f", "/", "%2F", "/").Replace(below), "/")
	registry := cmp.Or(s[strings.ToLower(scope)+":registry"], s["registry"], NPMRegistry)
	return strings.TrimSuffix(registry, "/") + "/" + below
}

// authorizationFor returns the login that the user has for the nearest folder above a URL, or "".
func (s npmSettings) authorizationFor(address string) string {
	u, err := url.Parse(strings.ToLower(address))
	if err != nil {
		return ""
	}
	for folder := path.Clean("/" + u.Path); ; folder = path.Dir(folder) {
		place := "//" + u.Host + strings.TrimSuffix(folder, "/") + "/:"
		if token := s[place+"_authtoken"]; token != "" {
			return "Bearer " + token
		}
		if login := s[place+"_auth"]; login != "" {
			return "Basic " + login
		}
		if folder == "/" {
			return ""
		}
	}
}

func (s npmSettings) locate(src *fetch.Source, f File) {
	src.Digest = f.Digest
	src.URLs = []string{s.inUsersRegistry(f.From)}
	src.Authorization = s.authorizationFor(src.URL())
}
