package tilert

import "github.com/rawvm/rawvm/target/mesh"

// Why a round of speculation discarded a chunk. Its verdict has the number of chunks that it committed above that.
const (
	Conflict   = iota // it read what an earlier chunk wrote; also the cause when none was discarded
	Overflowed        // it wrote more lines than can be held
	TooLong           // its inner loops went past their limit
	Stopped           // it came to a trap, a failed guard or a way out of the loop

	CauseBits = 2
)

// MaxChunkResults is the most results that a speculative kernel can have, the verdict among them.
const MaxChunkResults = 8

// The values of the word chunkState. It is zero if something else may have used the tile's tables.
const (
	chunkRunning = 1 + iota
	chunkEnded
)

const (
	maskBytes = LineBytes / 8
	// A note is an address and a mask, and a verdict comes with a range of lines.
	noteWords, verdictWords = 1 + maskBytes/mesh.WordBytes, 3
)

// chunkWords opens the data area while a chunk runs.
var chunkWords = [...]string{"FUEL", "RANK", "TILES", "CHUNK_RETURN", "CHUNK_STACK", "FREE", "UNUSED", "FREE_FRAMES", "EVICTOR"}

// chunkWordsBytes leaves the last of them room for five.
const chunkWordsBytes = int32(8 * (len(chunkWords) + 4))

// ChunkLayout divides the data area of a tile that speculates.
type ChunkLayout struct {
	// Fuel is a word that is left to the kernel.
	Fuel int32
	// The bit for tile address a is bit a%8 of the byte at a/8 plus Written or Exposed.
	Written, Exposed int32
	// Frames is how many lines the tile has room for, or zero if the machine cannot speculate.
	Frames int32

	firstFrame, records int32
}

func newChunkLayout(m *mesh.Machine, start, end int32) ChunkLayout {
	l := ChunkLayout{Fuel: start}
	start += chunkWordsBytes
	frames := (end - start) / (LineBytes + 3*maskBytes)
	l.firstFrame = (end - frames*LineBytes) / 8
	l.Written = start - l.firstFrame
	l.Exposed, l.records = l.Written+frames*maskBytes, l.Written+2*frames*maskBytes
	if frames > AgedFrames && m.MessageWords >= noteWords {
		l.Frames = frames
	}
	return l
}

func (l *ChunkLayout) addSymbols(symbols map[string]int64, m *mesh.Machine) {
	for i, name := range chunkWords {
		symbols[name] = int64(l.Fuel) + 8*int64(i)
	}
	for name, value := range map[string]int32{
		"CHUNK_STATE": chunkState, "CHUNK_RUNNING": chunkRunning, "CHUNK_ENDED": chunkEnded,
		"CHUNK_FRAMES": l.Frames, "AGED_FRAMES": AgedFrames, "MASK_BYTES": maskBytes,
		"FIRST_FRAME": l.firstFrame, "END_FRAME": l.firstFrame + l.Frames*maskBytes,
		"WRITTEN": l.Written, "EXPOSED": l.Exposed,
		"LINE_OF": l.records, "LINK": l.records + 8, "USE": l.records + 12, "GATHERED_LINE": l.records + 16, "GATHERED_LINK": l.records + 24,
		// A shift ignores STORES, and SCATTER is the golden section of 2³².
		"STORES": 64, "SCATTER": 0x61c88647,
		"CONFLICT": Conflict, "OVERFLOWED": Overflowed, "TOO_LONG": TooLong, "STOPPED": Stopped, "CAUSE_BITS": CauseBits,
		// The runtime must be valid even on a machine that never runs this part of it.
		"NOTE_WORDS": int32(min(noteWords, m.MessageWords)), "VERDICT_WORDS": int32(min(verdictWords, m.MessageWords)),
	} {
		symbols[name] = int64(value)
	}
}
