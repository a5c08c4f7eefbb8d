package locked

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/pelletier/go-toml/v2"

	"rcache/fetch"
	"rcache/internal/parallel"
)

const (
	// CratesIO is how a lock file names the usual registry, whichever protocol reached it.
	CratesIO = "registry+https://github.com/rust-lang/crates.io-index"

	cratesIOIndex     = "https://index.crates.io"
	cratesIODownloads = "https://static.crates.io/crates"
)

func parseCargoLock(text []byte) (files []File, unpinned []string, err error) {
	var lock struct {
		Package []struct{ Name, Version, Source, Checksum string }
		// Metadata has the checksums in the format of before Rust 1.41.
		Metadata map[string]string
	}
	if err := toml.Unmarshal(text, &lock); err != nil {
		return nil, nil, err
	}
	isWord := regexp.MustCompile(`^\w[\w.+-]*$`)
	for _, p := range lock.Package {
		sum := cmp.Or(p.Checksum, lock.Metadata[fmt.Sprintf("checksum %s %s (%s)", p.Name, p.Version, p.Source)])
		switch {
		case p.Source == "": // it is a part of the source
		case !isWord.MatchString(p.Name) || !isWord.MatchString(p.Version):
			return nil, nil, fmt.Errorf("%q is no crate's name and version", p.Name+" "+p.Version)
		case !isChecksum(sum):
			unpinned = append(unpinned, p.Name)
		default:
			files = append(files, File{Cargo, p.Name, p.Version, "crate", sum, p.Source})
		}
	}
	return files, unpinned, nil
}

// cargoSettings are what the files in the user's CARGO_HOME say.
type cargoSettings struct {
	Source map[string]struct {
		ReplaceWith   string `toml:"replace-with"`
		Registry      string
		LocalRegistry string `toml:"local-registry"`
	}
	Registries map[string]cargoRegistry

	home      string
	err       error
	templates parallel.Memo[string, string] // of the downloads' URLs, by index
}

type cargoRegistry struct{ Index, Token string }

func readCargoSettings() *cargoSettings {
	userHome, _ := os.UserHomeDir()
	s := &cargoSettings{home: cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(userHome, ".cargo"))}
	s.Registries = map[string]cargoRegistry{}
	var credentials struct{ Registries map[string]cargoRegistry }
	s.err = readCargoFile(filepath.Join(s.home, "config"), s)
	if s.err == nil {
		s.err = readCargoFile(filepath.Join(s.home, "credentials"), &credentials)
	}
	for name, secret := range credentials.Registries {
		s.Registries[name] = cargoRegistry{s.Registries[name].Index, secret.Token}
	}
	return s
}

// readCargoFile takes the file with or without its suffix, as Cargo does. It need not exist.
func readCargoFile[T any](stem string, into *T) error {
	for _, path := range []string{stem, stem + ".toml"} {
		if text, err := os.ReadFile(path); err == nil {
			if err := toml.Unmarshal(text, into); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			return nil
		}
	}
	return nil
}

// registry returns one by its name, with what the environment says of it.
func (s *cargoSettings) registry(name string) cargoRegistry {
	variable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	return cargoRegistry{
		Index: cmp.Or(os.Getenv(variable+"_INDEX"), s.Registries[name].Index, s.Source[name].Registry),
		Token: cmp.Or(os.Getenv(variable+"_TOKEN"), s.Registries[name].Token),
	}
}

// replacementOf follows the user's replacements from the source that a lock names, and returns the last one's name.
func (s *cargoSettings) replacementOf(source string) string {
	index := strings.TrimPrefix(source, "registry+")
	var name string
	for candidate := range maps.Keys(s.Registries) {
		if s.registry(candidate).Index == index {
			name = candidate
		}
	}
	for candidate, defined := range s.Source {
		if defined.Registry == index {
			name = candidate
		}
	}
	if source == CratesIO {
		name = "crates-io"
	}
	for range s.Source { // That many steps end a loop.
		name = cmp.Or(s.Source[name].ReplaceWith, name)
	}
	return name
}

func (s *cargoSettings) locate(src *fetch.Source, f File, fetcher *fetch.Fetcher) {
	src.Digest = f.Digest
	name := s.replacementOf(f.From)
	registry := s.registry(name)
	index := cmp.Or(registry.Index, f.From)
	src.Authorization = registry.Token
	switch folder := s.Source[name].LocalRegistry; {
	case s.err != nil:
		src.Instructions = "Cargo's settings cannot be read: " + s.err.Error()
	case folder != "":
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(filepath.Dir(s.home), folder)
		}
		src.URLs = []string{"file://" + filepath.Join(folder, f.Name+"-"+f.Version+".crate")}
	case index == CratesIO:
		src.URLs = []string{crateURL(cratesIODownloads, f)}
	case strings.HasPrefix(index, "sparse+"):
		src.FindURL = func(ctx context.Context) (string, error) {
			template, err := s.templates.Try(index, func() (string, error) {
				return downloadTemplate(ctx, fetcher, strings.TrimPrefix(index, "sparse+"), registry.Token)
			})
			return crateURL(template, f), err
		}
	default:
		src.Instructions = "Its registry has an index in git. Replace it with a sparse one in Cargo's config.toml."
	}
}

// downloadTemplate asks a registry where its crates are.
func downloadTemplate(ctx context.Context, fetcher *fetch.Fetcher, index, token string) (string, error) {
	text, err := fetcher.Read(ctx, strings.TrimSuffix(index, "/")+"/config.json", token)
	if err != nil {
		return "", err
	}
	var config struct {
		Downloads string `json:"dl"`
	}
	if err := json.Unmarshal(text, &config); err != nil {
		return "", fmt.Errorf("the config.json of %s: %w", fetch.Redact(index), err)
	}
	return config.Downloads, nil
}

// crateURL fills in a template, as the Cargo Book says under "Index Configuration".
func crateURL(template string, f File) string {
	if !strings.Contains(template, "{") {
		template = strings.TrimSuffix(template, "/") + "/{crate}/{version}/download"
	}
	var prefix string
	switch len(f.Name) {
	case 1, 2:
		prefix = fmt.Sprint(len(f.Name))
	case 3:
		prefix = "3/" + f.Name[:1]
	default:
		prefix = f.Name[:2] + "/" + f.Name[2:4]
	}
	return strings.NewReplacer(
		"{crate}", f.Name, "{version}", f.Version, "{sha256-checksum}", f.Digest,
		"{prefix}", prefix, "{lowerprefix}", strings.ToLower(prefix),
	).Replace(template)
}
