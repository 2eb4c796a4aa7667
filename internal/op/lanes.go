package op

import "unsafe"

// A lane's type gives its width, and whether it is sign- or zero-extended to the uint64 that a scalar meaning
// takes. The 64-bit meanings thus serve every integer width; bits of a result beyond the lane are dropped.
type laneType interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64
}

func width[T laneType]() uint { return 8 * uint(unsafe.Sizeof(T(0))) }

// ones has a 1 in each of its lowest n bits.
func ones(n uint) uint64 { return 1<<n - 1 }

func zip[T laneType](a, b Vector, f func(x, y uint64) uint64) (r Vector) {
	w := width[T]()
	for at := uint(0); at < 64; at += w {
		r.Lo |= f(uint64(T(a.Lo>>at)), uint64(T(b.Lo>>at))) & ones(w) << at
		r.Hi |= f(uint64(T(a.Hi>>at)), uint64(T(b.Hi>>at))) & ones(w) << at
	}
	return r
}

func each[T laneType](a Vector, f func(x uint64) uint64) Vector {
	return zip[T](a, a, func(x, _ uint64) uint64 { return f(x) })
}

// compare sets every bit of the lanes that pass the test.
func compare[T laneType](a, b Vector, test func(x, y uint64) uint64) Vector {
	r := zip[T](a, b, test)
	return Vector{r.Lo * ones(width[T]()), r.Hi * ones(width[T]())}
}

func shift[T laneType](a Vector, count uint64, f func(x, y uint64) uint64) Vector {
	return zip[T](a, splat[T](count%uint64(width[T]())), f)
}

func splat[T laneType](x uint64) Vector {
	lane := ones(width[T]())
	half := x & lane * (ones(64) / lane)
	return Vector{half, half}
}

func extract[T laneType](a Vector, lane uint8) uint64 {
	at := uint(lane) * width[T]()
	if at >= 64 {
		return uint64(T(a.Hi >> (at - 64)))
	}
	return uint64(T(a.Lo >> at))
}

func replace[T laneType](a Vector, lane uint8, x uint64) Vector {
	w := width[T]()
	half, at := &a.Lo, uint(lane)*w
	if at >= 64 {
		half, at = &a.Hi, at-64
	}
	*half = *half&^(ones(w)<<at) | x&ones(w)<<at
	return a
}

// spread doubles the width of the lanes in half a vector.
func spread[T laneType](half uint64) (r Vector) {
	w := width[T]()
	for at := uint(0); at < 32; at += w {
		r.Lo |= uint64(T(half>>at)) & ones(2*w) << (2 * at)
		r.Hi |= uint64(T(half>>(32+at))) & ones(2*w) << (2 * at)
	}
	return r
}

// narrow halves the width of the lanes of a and then b.
func narrow[T laneType](a, b Vector, f func(x uint64) uint64) Vector {
	w := width[T]()
	pack := func(v Vector) (half uint64) {
		for at := uint(0); at < 64; at += w {
			half |= f(uint64(T(v.Lo>>at))) & ones(w/2) << (at / 2)
			half |= f(uint64(T(v.Hi>>at))) & ones(w/2) << (32 + at/2)
		}
		return half
	}
	return Vector{pack(a), pack(b)}
}

func bitmask[T laneType](a Vector) (r Vector) {
	for lane := range uint8(128 / width[T]()) {
		r.Lo |= extract[T](a, lane) >> 63 << lane
	}
	return r
}

// choose takes the bits of a where the mask is set, and those of b elsewhere.
func choose(a, b, mask Vector) Vector {
	return Vector{a.Lo&mask.Lo | b.Lo&^mask.Lo, a.Hi&mask.Hi | b.Hi&^mask.Hi}
}

func shuffle(a, b, indices Vector) Vector {
	words := [4]uint64{a.Lo, a.Hi, b.Lo, b.Hi}
	return each[uint8](indices, func(i uint64) uint64 { return words[i/8%4] >> (i % 8 * 8) })
}

func swizzle(a, indices Vector) Vector {
	return shuffle(a, Vector{}, zip[uint8](indices, splat[uint8](16), lesser))
}

// The remaining meanings are those of lanes narrower than 64 bits, apart from absolute.

func absolute(x uint64) uint64   { return uint64(max(int64(x), -int64(x))) }
func lesser(x, y uint64) uint64  { return uint64(min(int64(x), int64(y))) }
func greater(x, y uint64) uint64 { return uint64(max(int64(x), int64(y))) }
func average(x, y uint64) uint64 { return (x + y + 1) / 2 }

// clamp gives the value of type T that is nearest to the signed number x.
func clamp[T laneType](x uint64) uint64 {
	if ^T(0) < 0 {
		greatest := ones(width[T]() - 1)
		return greater(lesser(x, greatest), ^greatest)
	}
	return greater(lesser(x, ones(width[T]())), 0)
}

func addSaturating[T laneType](x, y uint64) uint64 { return clamp[T](x + y) }
func subSaturating[T laneType](x, y uint64) uint64 { return clamp[T](x - y) }

func q15Multiply(x, y uint64) uint64 { return clamp[int16](EvalI64ShrS(x*y+1<<14, 15)) }

func addHalves[T laneType](x uint64) uint64 { return uint64(T(x)) + uint64(T(x>>width[T]())) }

func dot(x, y uint64) uint64 {
	return uint64(int16(x))*uint64(int16(y)) + uint64(int16(x>>16))*uint64(int16(y>>16))
}
