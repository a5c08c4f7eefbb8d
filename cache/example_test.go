package cache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"rcache/cache"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	store, err := cache.Open(dir, cache.Options{}) // or "s3://bucket/prefix"
	if err == nil {
		err = store.Put(ctx, "notes/hello", strings.NewReader("hello"), 5)
	}
	if err != nil {
		fmt.Println(err)
		return
	}
	for info, err := range store.List(ctx, "notes/") {
		fmt.Println(info.Key, info.Size, err)
	}
	_, err = store.Stat(ctx, "notes/other")
	fmt.Println(errors.Is(err, cache.ErrNotFound))
	// Output:
	// notes/hello 5 <nil>
	// true
}
