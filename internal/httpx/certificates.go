package httpx

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// trustedAuthorities returns nil if the system's authorities are the only ones.
func (o Options) trustedAuthorities() (*x509.CertPool, error) {
	if o.Authorities == "" && o.Certificates == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	if o.Authorities == "" {
		system, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		pool = system
	}
	for _, name := range []string{o.Authorities, o.Certificates} {
		if name == "" {
			continue
		}
		if err := addCertificates(pool, name); err != nil {
			return nil, err
		}
	}
	return pool, nil
}

// addCertificates adds a PEM file, or a folder of them, to pool.
func addCertificates(pool *x509.CertPool, name string) error {
	found := false
	for _, file := range filesAt(name) {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if pool.AppendCertsFromPEM(text) {
			found = true
		}
	}
	if !found {
		return fmt.Errorf("%s holds no PEM certificate", name)
	}
	return nil
}

// filesAt returns the files in a folder, or else name itself. A system's folder
// of certificates often has dangling links, which are left out.
func filesAt(name string) []string {
	entries, err := os.ReadDir(name)
	if err != nil {
		return []string{name}
	}
	var files []string
	for _, entry := range entries {
		file := filepath.Join(name, entry.Name())
		info, err := os.Stat(file)
		if err == nil && info.Mode().IsRegular() {
			files = append(files, file)
		}
	}
	return files
}
