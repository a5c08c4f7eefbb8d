package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// A privateSigstore is a certificate authority, a certificate log and a transparency
// log on loopback, with as much of Fulcio's and Rekor's API as cosign needs to sign.
type privateSigstore struct {
	*httptest.Server
	ca, ct, log *ecdsa.PrivateKey
	root        *x509.Certificate
}

const testIssuer = "https://login.example.org"

// sigstoreNow lies in the past, so each certificate has expired by the time it is checked.
var sigstoreNow = time.Now().Add(-time.Hour).Truncate(time.Second)

// surely is for calls that fail only on bad arguments.
func surely[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newPrivateSigstore(t *testing.T) *privateSigstore {
	newKey := func() *ecdsa.PrivateKey { return surely(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }
	s := &privateSigstore{ca: newKey(), ct: newKey(), log: newKey()}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "test"},
		NotBefore: sigstoreNow.Add(-time.Hour), NotAfter: sigstoreNow.AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root := surely(x509.CreateCertificate(rand.Reader, template, template, &s.ca.PublicKey, s.ca))
	s.root = surely(x509.ParseCertificate(root))
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.RequestURI {
		case "/api/v2/signingCert":
			s.certify(w, r)
		case "/api/v1/log/entries":
			s.record(w, r)
		default:
			t.Errorf("unexpected request: %s %s", r.Method, r.RequestURI)
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func pkixOf(key *ecdsa.PrivateKey) []byte { return surely(x509.MarshalPKIXPublicKey(&key.PublicKey)) }

func sha256Of(data []byte) []byte { digest := sha256.Sum256(data); return digest[:] }

func signWith(key *ecdsa.PrivateKey, data []byte) []byte {
	return surely(ecdsa.SignASN1(rand.Reader, key, sha256Of(data)))
}

func inBase64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// counted puts the length in front, in size bytes, as TLS does.
func counted(size int, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data)))[4-size:], data...)
}

func (s *privateSigstore) trustedRoot() string {
	const valid = `"validFor": {"start": "2020-01-01T00:00:00Z"}`
	log := func(key *ecdsa.PrivateKey) string {
		return fmt.Sprintf(`[{"baseUrl": %q, "hashAlgorithm": "SHA2_256", "logId": {"keyId": %q},
			"publicKey": {"rawBytes": %q, "keyDetails": "PKIX_ECDSA_P256_SHA_256", %s}}]`,
			s.URL, inBase64(sha256Of(pkixOf(key))), inBase64(pkixOf(key)), valid)
	}
	return fmt.Sprintf(`{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
		"tlogs": %s, "ctlogs": %s,
		"certificateAuthorities": [{"uri": %q, "certChain": {"certificates": [{"rawBytes": %q}]}, %s}]}`,
		log(s.log), log(s.ct), s.URL, inBase64(s.root.Raw), valid)
}

func (s *privateSigstore) signingConfig() string {
	service := fmt.Sprintf(`[{"url": %q, "majorApiVersion": 1, "operator": "test",
		"validFor": {"start": "2020-01-01T00:00:00Z"}}]`, s.URL)
	return fmt.Sprintf(`{"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
		"caUrls": %[1]s, "oidcUrls": %[1]s, "rekorTlogUrls": %[1]s, "rekorTlogConfig": {"selector": "ANY"}}`, service)
}

// loginToken is unsigned: this authority believes everyone.
func loginToken(subject string) string {
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	claims := fmt.Sprintf(`{"iss": %q, "sub": %q}`, testIssuer, subject)
	return part(`{"alg": "ES256"}`) + "." + part(claims) + "." + part("none")
}

func (s *privateSigstore) certify(w http.ResponseWriter, r *http.Request) {
	var request struct {
		PublicKeyRequest struct{ PublicKey struct{ Content string } }
	}
	var claims struct{ Sub string }
	surely(0, json.NewDecoder(r.Body).Decode(&request))
	token := strings.Split(r.Header.Get("Authorization"), ".")
	surely(0, json.Unmarshal(surely(base64.RawURLEncoding.DecodeString(token[1])), &claims))
	block, _ := pem.Decode([]byte(request.PublicKeyRequest.PublicKey.Content))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(2),
		NotBefore:    sigstoreNow.Add(-time.Minute), NotAfter: sigstoreNow.Add(10 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		URIs: []*url.URL{surely(url.Parse(claims.Sub))},
		ExtraExtensions: []pkix.Extension{{
			Id:    asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 8},
			Value: surely(asn1.MarshalWithParams(testIssuer, "utf8")),
		}},
	}
	issue := func() []byte {
		key := surely(x509.ParsePKIXPublicKey(block.Bytes))
		return surely(x509.CreateCertificate(rand.Reader, template, s.root, key, s.ca))
	}
	// The certificate log signs the certificate as it is without that signature (RFC 6962, 3.2).
	when := binary.BigEndian.AppendUint64(nil, uint64(sigstoreNow.UnixMilli()))
	unsigned := counted(3, surely(x509.ParseCertificate(issue())).RawTBSCertificate)
	logged := slices.Concat([]byte{0, 0}, when, []byte{0, 1}, sha256Of(pkixOf(s.ca)), unsigned, []byte{0, 0})
	signature := counted(2, signWith(s.ct, logged))
	stamp := slices.Concat([]byte{0}, sha256Of(pkixOf(s.ct)), when, []byte{0, 0, 4, 3}, signature)
	template.ExtraExtensions = append(template.ExtraExtensions, pkix.Extension{
		Id:    asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2},
		Value: surely(asn1.Marshal(counted(2, counted(2, stamp)))),
	})
	fmt.Fprintf(w, `{"signedCertificateEmbeddedSct": {"chain": {"certificates": [%q, %q]}}}`,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issue()}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.root.Raw}))
}

// record answers as a log in which the entry is the only one.
func (s *privateSigstore) record(w http.ResponseWriter, r *http.Request) {
	var posted bytes.Buffer
	surely(posted.ReadFrom(r.Body))
	body, logID := bytes.TrimSpace(posted.Bytes()), sha256Of(pkixOf(s.log))
	leaf := sha256Of(append([]byte{0}, body...))
	entry := fmt.Sprintf(`"body":%q,"integratedTime":%d,"logID":"%x","logIndex":0`,
		inBase64(body), sigstoreNow.Unix(), logID)
	note := fmt.Sprintf("test - 1\n1\n%s\n", inBase64(leaf))
	signature := slices.Concat(logID[:4], signWith(s.log, []byte(note)))
	checkpoint := fmt.Sprintf("%s\n— test %s\n", note, inBase64(signature))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("ETag", hex.EncodeToString(leaf))
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, `{%[1]q: {%s, "verification": {"signedEntryTimestamp": %q,
		"inclusionProof": {"checkpoint": %q, "hashes": [], "logIndex": 0, "rootHash": %[1]q, "treeSize": 1}}}}`,
		hex.EncodeToString(leaf), entry, inBase64(signWith(s.log, []byte("{"+entry+"}"))), checkpoint)
}
