package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	"rcache/internal/parallel"
)

// An Authority vouches for every host, to the one build that is told to trust it. Its key is never stored.
type Authority struct {
	Certificate *x509.Certificate

	key    *ecdsa.PrivateKey
	issued parallel.Memo[string, *tls.Certificate] // by host
}

// NewAuthority makes one with a new key.
func NewAuthority() (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	own := certificateFor("rcache, for one build")
	own.IsCA = true
	own.KeyUsage = x509.KeyUsageCertSign
	encoded, err := x509.CreateCertificate(rand.Reader, own, own, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	return &Authority{Certificate: certificate, key: key}, err
}

func certificateFor(name string) *x509.Certificate {
	const longestBuild = 30 * 24 * time.Hour
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(longestBuild),
		BasicConstraintsValid: true,
	}
}

func (a *Authority) issue(host string) (*tls.Certificate, error) {
	return a.issued.Try(host, func() (*tls.Certificate, error) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		server := certificateFor("a server behind rcache")
		server.KeyUsage = x509.KeyUsageDigitalSignature
		server.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		if address := net.ParseIP(host); address != nil {
			server.IPAddresses = []net.IP{address}
		} else {
			server.DNSNames = []string{host}
		}
		encoded, err := x509.CreateCertificate(rand.Reader, server, a.Certificate, key.Public(), a.key)
		return &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key}, err
	})
}
