package codegen

// A small table that a streamed loop only reads is copied to each worker that looks things up in it, at the address
// that it has on the lead tile. Its loads are then as free to move as arithmetic.

import (
	"slices"

	"github.com/rawvm/rawvm/internal/ir"
	"github.com/rawvm/rawvm/jit/schedule"
	"github.com/rawvm/rawvm/target/mesh"
	"github.com/rawvm/rawvm/target/mesh/tilert"
)

// findTables frees the stretch's loads from tables, and gives the cycles that it takes to copy them all.
func (s *stretch) findTables(m *mesh.Machine) (cycles float64) {
	// The loop may be one that fetches the tables itself, or have a guard that keeps an index in range.
	if slices.ContainsFunc(s.instrs, func(in instr) bool { return in.Kind == mesh.Get || in.Kind == mesh.Wait || in.form == guard }) {
		return 0
	}
	s.tables = map[int32]*ir.Window{}
	seen := map[*ir.Window]bool{}
	for n, in := range s.instrOf {
		node := &s.graph.Nodes[n]
		node.After = slices.DeleteFunc(slices.Clone(node.After), func(before int32) bool { return s.tables[before] != nil })
		if in == nil || !isRaw(in) || in.origin.Window == nil {
			continue
		}
		table := in.origin.Window
		if s.tables[int32(n)], node.After = table, nil; !seen[table] {
			seen[table] = true
			cycles += float64(table.Bytes/mesh.WordBytes) + float64(m.DRAMLatency)/float64(len(seen))
		}
	}
	return cycles
}

// copyTables appends the instructions with which a worker gets the tables that it reads.
func (c *compiler) copyTables(l *spreadLoop, tile int, out []instr) []instr {
	var copied []*ir.Window
	for _, step := range l.plan.Body.Tiles[tile] {
		if table := l.tables[step.Node]; step.Kind == schedule.Run && table != nil && !slices.Contains(copied, table) {
			copied = append(copied, table)
			out = append(out, instr{
				Instr: mesh.Instr{Kind: mesh.Get, Imm: tilert.TagRead}, effect: ordered,
				src: sources{c.regs.word(uint64(table.At)), c.regs.word(uint64(table.Base)), c.regs.word(uint64(table.Bytes))},
			})
		}
	}
	if len(copied) > 0 {
		out = append(out, instr{Instr: mesh.Instr{Kind: mesh.Wait, Imm: tilert.TagRead}, effect: ordered})
	}
	return out
}
