package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// A generator fills a tree with seeded content, cut from the Go toolchain so that it compresses as software does.
type generator struct {
	dir        string
	scale      float64
	source     *rand.ChaCha8
	dice       *rand.Rand
	text, code []byte
}

// shapes are the trees that the benchmark can make.
var shapes = map[string]func(*generator) error{
	"tiny":   func(g *generator) error { return g.smallFiles(10) },
	"files":  func(g *generator) error { return g.smallFiles(g.scaled(200_000)) },
	"huge":   (*generator).hugeFile,
	"random": (*generator).randomFiles,
	"paths":  (*generator).filesWithPaths,
}

func (b *bench) generate(ctx context.Context, shape, dir string) error {
	text, err := b.shell(ctx, `cat "$(go env GOROOT)"/src/{net,go,runtime}/*/*.go`)
	if err != nil {
		return err
	}
	code, err := b.shell(ctx, `cat "$(go env GOTOOLDIR)"/*`)
	if err != nil {
		return err
	}
	source := rand.NewChaCha8([32]byte{})
	return shapes[shape](&generator{dir, b.scale, source, rand.New(source), text.output, code.output})
}

func (g *generator) scaled(n int) int { return max(1, int(float64(n)*g.scale)) }

func (g *generator) cut(from []byte, size int) []byte {
	return from[g.dice.IntN(len(from)-size):][:size]
}

// write makes a file of count pieces.
func (g *generator) write(name string, count int, piece func() io.Reader) error {
	path := filepath.Join(g.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	for range count {
		if _, err := io.Copy(out, piece()); err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return file.Close()
}

func (g *generator) smallFiles(count int) (err error) {
	for i := 0; i < count && err == nil; i++ {
		err = g.write(fmt.Sprintf("share/%d/%d/%d.txt", i/2500, i/50, i), 1, func() io.Reader {
			return bytes.NewReader(g.cut(g.text, 100+g.dice.IntN(4000)))
		})
	}
	return err
}

func (g *generator) hugeFile() error {
	return g.write("share/huge", g.scaled(10<<10), func() io.Reader { return bytes.NewReader(g.cut(g.code, 1<<20)) })
}

func (g *generator) randomFiles() (err error) {
	for i := 0; i < g.scaled(64) && err == nil; i++ {
		err = g.write(fmt.Sprintf("share/%d.dat", i), 1, func() io.Reader { return io.LimitReader(g.source, 16<<20) })
	}
	return err
}

// pathsFolder holds the files that name their prefix.
const pathsFolder = "paths"

func (g *generator) filesWithPaths() (err error) {
	for i := 0; i < g.scaled(2000) && err == nil; i++ {
		err = g.write(fmt.Sprintf("%s/%d.cmake", pathsFolder, i), 100, func() io.Reader {
			words := bytes.ToValidUTF8(g.cut(g.text, 50+g.dice.IntN(300)), nil)
			return bytes.NewReader(fmt.Appendf(nil, "%s %s/lib\n", words, g.dir))
		})
	}
	return err
}
