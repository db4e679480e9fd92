package runtime

import (
	"slices"
	"testing"
)

func TestCheckpointsShareTheBudgetOfTheRAMTier(t *testing.T) {
	const budget = 16 << 10 // a fake checkpoint has four bytes a token
	b := newBench(t, Shape{Cells: 8192, Slots: 2, BatchSize: 512, Rewind: RewindNever}, Config{Cache: CacheConfig{RAMBytes: budget}})
	for conversation := range uint64(6) {
		request := ask(1, text(conversation, 600))
		request.Boundaries = []int{100, 200, 300, 400, 590}
		b.finish(b.submit(request))
		stored, _ := b.cache.store.Usage()
		if checkpoints := b.cache.checkpointBytes(); checkpoints == 0 || checkpoints > budget/2 || stored+checkpoints > budget {
			t.Fatalf("checkpoints take %d bytes and snapshots %d, of %d", checkpoints, stored, budget)
		}
		next := b.submit(ask(1, request.Prompt[:595], text(99, 20)))
		b.finish(next)
		if cached := next.outputs[0][0].Cached; cached < 590 {
			t.Errorf("the next turn found only %d tokens", cached)
		}
	}
}

func TestOnADeviceASequenceIsRestoredIntoOneRun(t *testing.T) {
	runsAfterRestoring := func(onDevice bool) int {
		b := endlessBench(t, Shape{Cells: 8192, Slots: 3, BatchSize: 512, OnDevice: onDevice})
		stored := text(1, 400)
		b.finish(b.submit(ask(1, stored)))
		b.cache.evictOldest()
		// Two replies interleave their cells, and one of them then leaves holes.
		short, long := b.submit(ask(40, text(2, 20))), b.submit(ask(200, text(3, 20)))
		b.finish(short)
		b.cache.evictOldest()
		again := b.submit(ask(1, stored, text(4, 1)))
		b.finish(again)
		restored := slices.IndexFunc(b.cache.slots, func(s *slot) bool { return len(s.Tokens) > len(stored) })
		runs := countRuns(b.cache.slots[restored].cells[:len(stored)])
		b.finish(long)
		if again.outputs[0][0].Cached != len(stored) || len(long.reply(0)) != 200 {
			t.Errorf("%d tokens were cached, and the other reply has %d", again.outputs[0][0].Cached, len(long.reply(0)))
		}
		return runs
	}
	if onDevice, onHost := runsAfterRestoring(true), runsAfterRestoring(false); onDevice != 1 || onHost < 10 {
		t.Errorf("the sequence lies in %d runs on a device, and in %d on the host", onDevice, onHost)
	}
}

func TestARecurrentModelDraftsWithinItsSnapshots(t *testing.T) {
	b := newBench(t, Shape{Cells: 8192, Slots: 2, BatchSize: 64, Rewind: RewindNever, Snapshots: 3}, Config{Speculate: true})
	b.engine.next = func(tokens []Token) Token {
		if len(tokens)%23 == 0 {
			return 6
		}
		return Token(len(tokens) % 5)
	}
	b.finish(b.submit(ask(200, text(1, 10))))
	if stats := b.Stats(); stats.Accepted == 0 || stats.Accepted == stats.Drafted {
		t.Errorf("want drafts that hold and drafts that do not, and got %+v", stats)
	}
}
