package cache

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"rcache/internal/httpx"
)

// renewalPause keeps many requests that fail together from each asking the source.
const renewalPause = 250 * time.Millisecond

// s3Credentials renews credentials before they expire, when their files change,
// and when the server rejects them.
type s3Credentials struct {
	source credentialSource
	fixed  bool // the source always gives the same
	files  []awsFile

	mu      sync.Mutex
	value   credentials.Value
	stamp   string // of the files when they were read
	asked   time.Time
	renewAt time.Time // zero for never
}

func (c *s3Credentials) fileStamp() (stamp string) {
	for _, file := range c.files {
		if info, err := os.Stat(file.path); err == nil {
			stamp += fmt.Sprint(info.Size(), info.ModTime().UnixNano(), ";")
		}
	}
	return stamp
}

// IsExpired is part of [credentials.Provider].
func (c *s3Credentials) IsExpired() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.renewAt.IsZero() && time.Now().After(c.renewAt) || c.fileStamp() != c.stamp
}

// Retrieve is part of [credentials.Provider].
func (c *s3Credentials) Retrieve() (credentials.Value, error) {
	return c.RetrieveWithCredContext(&credentials.CredContext{Client: httpx.Options{}.Client()})
}

// RetrieveWithCredContext is part of [credentials.Provider].
func (c *s3Credentials) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stamp = c.fileStamp()
	value, err := c.source(cc)
	c.asked = time.Now()
	switch {
	case err == nil:
		c.value = value
		c.renewAt = time.Time{}
		if !value.Expiration.IsZero() {
			c.renewAt = c.asked.Add(max(time.Until(value.Expiration)/5*4, renewalPause))
		}
		return value, nil
	case c.value.AccessKeyID != "" && (c.value.Expiration.IsZero() || c.asked.Before(c.value.Expiration)):
		// The source is down, or its file half written, but the old ones may still do.
		c.renewAt = c.asked.Add(renewalPause)
		return c.value, nil
	}
	c.renewAt = c.asked
	return value, credentialsError{fmt.Errorf("get AWS credentials: %w", err)}
}

// rejected notes that the server no longer takes the credentials, and reports
// whether their source may have newer ones.
func (c *s3Credentials) rejected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fixed || c.value.SessionToken == "" {
		return false
	}
	c.renewAt = c.asked.Add(renewalPause)
	return true
}

// A credentialsError lets a failure to get credentials be told from one to reach the store.
type credentialsError struct{ error }

// asError gives ErrUnreachable if it was a token service that could not be asked, and otherwise ErrMisconfigured.
func (e credentialsError) asError(op, location string) error {
	cause := e.error
	if _, ok := errors.AsType[*url.Error](cause); ok {
		cause = fmt.Errorf("get credentials: %w", httpx.NoAnswer(cause))
	}
	if errors.Is(cause, ErrUnreachable) {
		return &Error{op, location, ErrUnreachable, cause}
	}
	return &Error{op, location, ErrMisconfigured, cause}
}
