package downloads

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/fetch/unpack"
	"rcache/verify"
)

// This file answers as npm's registry would if it had only the locked versions. npm asks for those lists where
// its lock has no URLs, and where it does not read the lock at all, as in a global install.

// A manifest is a package.json. npm needs most of its fields, and rcache none.
type manifest map[string]json.RawMessage

// packument lists the versions of one package.
func packument(versions []lockedFile) ([]byte, error) {
	list := struct {
		Name     string              `json:"name"`
		Tags     map[string]string   `json:"dist-tags"`
		Versions map[string]manifest `json:"versions"`
	}{versions[0].Name, map[string]string{}, map[string]manifest{}}
	for _, file := range versions {
		described, err := manifestIn(file.path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		digest, err := verify.ParseChecksum(file.Digest)
		if err != nil {
			return nil, err
		}
		raw, _ := hex.DecodeString(digest.Hex())
		integrity := digest.Algorithm() + "-" + base64.StdEncoding.EncodeToString(raw)
		described["dist"], _ = json.Marshal(map[string]string{"tarball": file.From, "integrity": integrity})
		list.Versions[file.Version] = described
		list.Tags["latest"] = file.Version
	}
	return json.Marshal(list)
}

func manifestIn(tarball string) (manifest, error) {
	file, err := os.Open(tarball)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := unpack.Decompress(file)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	archive := tar.NewReader(plain)
	for {
		header, err := archive.Next()
		if err != nil {
			return nil, fmt.Errorf("it has no package.json: %w", err)
		}
		if _, name, _ := strings.Cut(path.Clean(header.Name), "/"); name != "package.json" {
			continue
		}
		const largest = 16 << 20
		text, err := io.ReadAll(io.LimitReader(archive, largest))
		if err != nil {
			return nil, err
		}
		return parseManifest(text)
	}
}

func parseManifest(text []byte) (manifest, error) {
	var described manifest
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &described); err != nil {
		return nil, err
	}
	if described == nil {
		return nil, errors.New("its package.json holds no object")
	}
	return described, nil
}
