package main

import (
	"bytes"
	"os"
	"slices"
	"testing"
)

func TestHandlersAreCurrent(t *testing.T) {
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../../handlers.go")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Error("handlers.go is out of date: run go generate ./interp")
	}
}

func TestBracesNest(t *testing.T) {
	got := alternatives("{a,b{,c}}d")
	slices.Sort(got)
	if want := []string{"ad", "bcd", "bd"}; !slices.Equal(slices.Compact(got), want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
