package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/rawvm/rawvm/vm"
)

// counted prints a number of things, such as "1 region" or "1,200 regions".
func counted[N int | uint64](n N, thing string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(thing, "s"):
		thing += "es"
	case strings.HasSuffix(thing, "y"):
		thing = strings.TrimSuffix(thing, "y") + "ies"
	default:
		thing += "s"
	}
	return humanize.Comma(int64(n)) + " " + thing
}

func percent(part, whole uint64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// headline says in one line what a run took.
func headline(s *vm.Stats) string {
	switch s.Target {
	case vm.TargetMesh:
		m := s.Config.Machine
		return fmt.Sprintf("%s on a %d×%d mesh, simulated in %.2f s", counted(s.Cycles.Total, "cycle"), m.Width, m.Height, s.WallSeconds)
	case vm.TargetHost:
		return fmt.Sprintf("%.2f s on the host, with %s compiled", s.WallSeconds, counted(s.JIT.Regions, "region"))
	}
	return fmt.Sprintf("%s interpreted in %.2f s", counted(s.InterpretedInstructions, "instruction"), s.WallSeconds)
}

// share is a part of a number of cycles.
type share struct {
	name   string
	cycles uint64
	note   string
}

func writeSummary(w io.Writer, s *vm.Stats) {
	fmt.Fprintf(w, "\n%s\n", headline(s))
	switch s.Target {
	case vm.TargetMesh:
		writeCycles(w, s)
		writeMeshUse(w, s)
		writeJIT(w, s.JIT)
	case vm.TargetHost:
		fmt.Fprintf(w, "Interp  %s\n", counted(s.InterpretedInstructions, "instruction"))
		writeJIT(w, s.JIT)
	}
}

func writeCycles(w io.Writer, s *vm.Stats) {
	c, lead := s.Cycles, s.Tiles[0]
	writeShares(w, c.Total, []share{
		{"mesh", c.Mesh, "running compiled code"},
		{"interpreter", c.Interpreter, counted(s.InterpretedInstructions, "instruction")},
		{"compile", c.Compile, counted(s.JIT.Regions, "region")},
		{"host calls", c.HostCalls, "with crossings to and from the mesh"},
	})
	if c.Mesh == 0 {
		return
	}
	fmt.Fprintln(w, "The lead tile's mesh cycles")
	writeShares(w, c.Mesh, []share{
		{"instructions", lead.Instructions, "issued"},
		{"operand", lead.Stalls.Operand, "waiting for a result or a divider"},
		{"branch", lead.Stalls.Branch, "wrong guesses and indirect jumps"},
		{"network", lead.Stalls.Network, "waiting for other tiles"},
		{"memory", lead.Stalls.Memory, "waiting for DRAM"},
		{"code", lead.Stalls.Code, "fetching instructions"},
		{"idle", lead.Stalls.Idle, "stopped or asleep"},
	})
}

func writeShares(w io.Writer, total uint64, shares []share) {
	for _, s := range shares {
		fmt.Fprintf(w, "  %-12s %15s %5.1f%%  %s\n", s.name, humanize.Comma(int64(s.cycles)), percent(s.cycles, total), s.note)
	}
	fmt.Fprintln(w)
}

func writeMeshUse(w io.Writer, s *vm.Stats) {
	var used int
	var instructions uint64
	for _, tile := range s.Tiles {
		instructions += tile.Instructions
		if tile.Instructions > 0 {
			used++
		}
	}
	fmt.Fprintf(w, "Tiles   %d of %d used; %s, %.2f a mesh cycle\n",
		used, len(s.Tiles), counted(instructions, "instruction"), percent(instructions, s.Cycles.Mesh)/100)
	c := s.Cache
	fmt.Fprintf(w, "Cache   %s, %s (%.2f%%); %s read, %s written\n", counted(c.Accesses, "access"), counted(c.Misses, "miss"),
		percent(c.Misses, c.Accesses), humanize.IBytes(c.BytesRead), humanize.IBytes(c.BytesWritten))
}

func writeJIT(w io.Writer, j vm.JITStats) {
	fmt.Fprintf(w, "JIT     %s in %.2f s, %d spread over tiles, %d given up; %s inlined\n",
		counted(j.Regions, "region"), j.CompileSeconds, j.PartitionedRegions, j.Bailouts, counted(j.InlinedCalls, "call"))
	fmt.Fprintf(w, "        %s into running loops, %s\n", counted(j.OSREntries, "entry"), counted(j.Deopts, "deoptimisation"))
}
