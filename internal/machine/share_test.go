package machine

import (
	"testing"
	"time"
)

// crowd is a machine whose cores are shared fairly between our threads and other programs.
type crowd struct {
	*Share
	cores, others   int
	clock           time.Time
	running, queued time.Duration
}

func newCrowd(cores int) *crowd {
	c := &crowd{cores: cores}
	c.Share = &Share{
		now:     func() time.Time { return c.clock },
		running: func() time.Duration { return c.running },
		queued:  func() time.Duration { return c.queued },
	}
	return c
}

// run takes steps for some time, in which threads sleep for a share of each, and counts the steps by their threads.
func (c *crowd) run(length time.Duration, asleep float64) map[int]int {
	const step = 50 * time.Millisecond
	steps := map[int]int{}
	for range length / step {
		threads := c.Limit()
		if threads == 0 {
			threads = c.cores
		}
		steps[threads]++
		c.Watch(threads, func() {
			awake := float64(threads) * float64(step) * (1 - asleep)
			served := min(1, float64(c.cores)/float64(threads+c.others))
			c.running += time.Duration(awake * served)
			c.queued += time.Duration(awake * (1 - served))
			c.clock = c.clock.Add(step)
		})
	}
	return steps
}

func TestCoresAreLeftToOtherProgramsAndTakenBack(t *testing.T) {
	for cores, others := range map[int]int{2: 1, 8: 1, 16: 4, 32: 20} {
		c := newCrowd(cores)
		c.others = others
		if steps := c.run(2*time.Minute, 0); steps[cores-others] < 2400*85/100 {
			t.Errorf("beside %d programs on %d cores, the steps by threads are %v", others, cores, steps)
		}
		c.others = 0
		c.run(longestRest+time.Second, 0)
		if steps := c.run(time.Minute, 0); steps[cores] != 1200 {
			t.Errorf("alone on %d cores, the steps by threads are %v", cores, steps)
		}
	}
}

func TestThreadsThatSleepHaveLostNoCore(t *testing.T) {
	if steps := newCrowd(8).run(time.Minute, 0.6); steps[8] != 1200 {
		t.Errorf("the steps by threads are %v", steps)
	}
}

func TestBriefStallsCostNoThreads(t *testing.T) {
	for _, cores := range []int{2, 8, 32} {
		c := newCrowd(cores)
		for request := range 20 {
			c.others = cores
			c.run(time.Second/2, 0)
			c.others = 0
			if steps := c.run(time.Second, 0); steps[cores] != 20 {
				t.Fatalf("after stall %d on %d cores, the steps by threads are %v", request, cores, steps)
			}
		}
	}
}
