package main

import "context"

func (b *bench) compareStack(ctx context.Context) error { return nil }
