package verify_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	json "github.com/go-json-experiment/json/v1"
	"pgregory.net/rapid"

	"rcache/verify"
)

const abcSHA256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func TestChecksumLengthSelectsTheAlgorithm(t *testing.T) {
	for algorithm, sum := range map[string]string{
		"md5":    "900150983CD24FB0D6963F7D28E17F72",
		"sha1":   "a9993e364706816aba3e25717850c26c9cd0d89d",
		"sha224": "23097d223405d8228642a477bda255b32aadbce4bda0b3f7e36c9da7",
		"sha256": abcSHA256,
		"sha384": "cb00753f45a35e8bb5a03d699ac65007272c32ab0eded1631a8b605a43ff5bed8086072ba1e7cc2358baeca134c825a7",
		"sha512": "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a" +
			"2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f",
	} {
		d, err := verify.ParseChecksum(sum)
		must(t, err)
		must(t, d.Check([]byte("abc")))
		if d.String() != algorithm+":"+strings.ToLower(sum) || d.Check([]byte("abd")) == nil {
			t.Errorf("%s was read as %s, or matches anything", algorithm, d)
		}
	}
	for _, text := range []string{"", "abcd", abcSHA256[1:], "g" + abcSHA256[1:], " " + abcSHA256} {
		if d, err := verify.ParseChecksum(text); err == nil {
			t.Errorf("%q was read as %s", text, d)
		}
	}
}

func TestStoredDigestsAreSHA256Only(t *testing.T) {
	want := verify.Sum([]byte("abc"))
	text, err := json.Marshal(want)
	must(t, err)
	var got verify.Digest
	must(t, json.Unmarshal(text, &got))
	if got != want || string(text) != `"sha256:`+abcSHA256+`"` {
		t.Errorf("%s came back as %s", text, got)
	}
	for _, text := range []string{
		abcSHA256, "sha256:" + strings.ToUpper(abcSHA256), "md5:" + abcSHA256[:32], "sha256:" + abcSHA256[:32],
		"sha256:../x",
	} {
		if err := got.UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	if (verify.Digest{}).Check(nil) == nil {
		t.Error("the zero digest matches empty content")
	}
}

func TestReaderEndsCleanlyOnlyOnTheRightContent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.SliceOfN(rapid.ByteRange(0, 1), 0, 3)
		meant, served := content.Draw(t, "meant"), content.Draw(t, "served")
		size := rapid.SampledFrom([]int64{verify.AnySize, int64(len(meant))}).Draw(t, "size")
		_, err := io.ReadAll(verify.NewReader(iotest.DataErrReader(bytes.NewReader(served)), verify.Sum(meant), size))
		mismatch, _ := errors.AsType[*verify.MismatchError](err)
		if bytes.Equal(meant, served) != (err == nil) || (err != nil && mismatch.Want != verify.Sum(meant)) {
			t.Fatalf("got error %v", err)
		}
	})
}

func TestReaderStopsAnEndlessSource(t *testing.T) {
	n, err := io.Copy(io.Discard, verify.NewReader(rand.Reader, verify.Sum([]byte("abc")), 3))
	if n > 4 || err == nil || !strings.Contains(err.Error(), abcSHA256) {
		t.Errorf("read %d bytes, with error %v", n, err)
	}
}
