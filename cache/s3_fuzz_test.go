package cache

import (
	"encoding/xml"
	"io"
	"net/http"
	"strings"
	"testing"
)

func FuzzAPeekFindsTheRootAndLeavesTheBodyWhole(f *testing.F) {
	f.Add(`<?xml version="1.0" encoding="UTF-8"?>` + "\n<ListBucketResult><Name>a</Name></ListBucketResult>")
	f.Add(`<!-- <ListBucketResult> --><s3:Error xmlns:s3="urn:s3"/>`)
	f.Add("<!DOCTYPE html><html><br>")
	f.Add("<Error>" + strings.Repeat(" ", 5000) + "</Error>") // more than the decoder reads ahead
	f.Add("<ListBucketResult")
	f.Add("")
	f.Fuzz(func(t *testing.T, body string) {
		resp := &http.Response{Body: io.NopCloser(strings.NewReader(body))}
		root, err := peekRootElement(resp)
		if (root == "") != (err != nil) || !strings.Contains(body, root) {
			t.Errorf("it gives %q, %v", root, err)
		}

		// The S3 client decodes the body next, and must see the same root.
		var document struct{ XMLName xml.Name }
		if xml.Unmarshal([]byte(body), &document) == nil && document.XMLName.Local != root {
			t.Errorf("the root is %q; want %q", root, document.XMLName.Local)
		}
		left, err := io.ReadAll(resp.Body)
		if err != nil || string(left) != body {
			t.Errorf("it leaves %q, %v", left, err)
		}
	})
}
