package verify_test

import (
	"errors"
	"fmt"
	"log"

	"rcache/verify"
)

// A signature vouches for a small manifest, whose digests vouch for the rest.
func Example() {
	key, err := verify.GenerateKey()
	if err != nil {
		log.Fatal(err)
	}
	manifest := []byte(verify.Sum([]byte("the archive")).String())
	signature, err := key.Sign(manifest)
	if err != nil {
		log.Fatal(err)
	}
	signatures := []verify.Signature{signature}

	_, err = verify.Policy{}.Check(manifest, signatures)
	fmt.Println("unknown key:", errors.Is(err, verify.ErrUnknownKey))

	policy := verify.Policy{Trusted: []*verify.PublicKey{key.Public()}}
	if _, err := policy.Check(manifest, signatures); err != nil {
		log.Fatal(err)
	}
	digest, err := verify.ParseDigest(string(manifest))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("archive is good:", digest.Check([]byte("the archive")) == nil)
	// Output:
	// unknown key: true
	// archive is good: true
}
