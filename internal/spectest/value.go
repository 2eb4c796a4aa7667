package spectest

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// value is an argument or an expected result. Value is the decimal bits of a scalar, or a list of lanes.
type value struct {
	Type     string
	LaneType string `json:"lane_type"`
	Value    json.RawMessage
}

var widths = map[string]int{
	"i8": 8, "i16": 16, "i32": 32, "i64": 64, "f32": 32, "f64": 64, "externref": 64, "funcref": 64,
}

// match compares results with what a script expects.
func match(results []uint64, expected []value) error {
	want, ignored, err := encode(expected)
	if err != nil {
		return err
	}
	equal := len(results) == len(want)
	for i := 0; equal && i < len(want); i++ {
		equal = results[i]&^ignored[i] == want[i]
	}
	if !equal {
		return fmt.Errorf("got %#x, want %#x", results, want)
	}
	return nil
}

// encode gives the slots of values, and for each slot the bits that a NaN pattern leaves open.
func encode(values []value) (slots, ignored []uint64, err error) {
	for _, v := range values {
		laneType, lanes, err := v.lanes()
		if err != nil {
			return nil, nil, err
		}
		for i, text := range lanes {
			bits, open, err := encodeLane(laneType, text)
			if err != nil {
				return nil, nil, err
			}
			shift := i * widths[laneType] % 64
			if shift == 0 {
				slots, ignored = append(slots, 0), append(ignored, 0)
			}
			slots[len(slots)-1] |= bits << shift
			ignored[len(slots)-1] |= open << shift
		}
	}
	return slots, ignored, nil
}

// lanes treats a scalar as a single lane.
func (v value) lanes() (laneType string, lanes []string, err error) {
	if v.Type == "v128" {
		err = json.Unmarshal(v.Value, &lanes)
		return v.LaneType, lanes, err
	}
	lanes = make([]string, 1)
	return v.Type, lanes, json.Unmarshal(v.Value, &lanes[0])
}

func encodeLane(laneType, text string) (bits, ignored uint64, err error) {
	width, known := widths[laneType]
	if !known {
		return 0, 0, fmt.Errorf("unknown type %q", laneType)
	}
	sign, nan := uint64(1)<<(width-1), uint64(0x7ff8_0000_0000_0000)
	if width == 32 {
		nan = 0x7fc0_0000
	}
	switch text {
	case "null":
		return 0, 0, nil
	case "nan:canonical":
		return nan, sign, nil
	case "nan:arithmetic":
		return nan, sign | (sign-1)&^nan, nil
	}
	bits, err = strconv.ParseUint(text, 10, width)
	if laneType == "externref" {
		bits++ // the host's value 0 is not null
	}
	return bits, 0, err
}
