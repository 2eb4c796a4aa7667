package wasi

import (
	cryptorand "crypto/rand"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/sys"
)

func (s *System) withRealTime(config wazero.ModuleConfig) wazero.ModuleConfig {
	return config.WithSysWalltime().WithSysNanotime().WithNanosleep(s.sleep).WithRandSource(cryptorand.Reader)
}

func (s *System) sleep(nanoseconds int64) {
	select {
	case <-time.After(time.Duration(nanoseconds)):
	case <-s.ctx.Done():
		s.interrupted = true
	}
}

// virtualClock moves by one tick when it is read, so that a guest that waits for it to move gets on, and by
// the whole of a sleep at once.
type virtualClock struct{ now int64 }

const (
	virtualTick  = int64(time.Microsecond)
	virtualEpoch = 1577836800 // 2020-01-01 00:00:00 UTC
)

func withVirtualTime(config wazero.ModuleConfig) wazero.ModuleConfig {
	clock, resolution := new(virtualClock), sys.ClockResolution(virtualTick)
	return config.WithWalltime(clock.wall, resolution).WithNanotime(clock.monotonic, resolution).
		WithNanosleep(clock.advance).WithRandSource(rand.NewChaCha8([32]byte{}))
}

func (c *virtualClock) advance(nanoseconds int64) { c.now += min(nanoseconds, math.MaxInt64-c.now) }

func (c *virtualClock) monotonic() int64 {
	c.advance(virtualTick)
	return c.now
}

func (c *virtualClock) wall() (seconds int64, nanoseconds int32) {
	now := time.Unix(virtualEpoch, c.monotonic())
	return now.Unix(), int32(now.Nanosecond())
}
