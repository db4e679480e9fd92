//go:build unix

// Package replicas runs two servers behind HAProxy, to show what docs/replicas.md says.
package replicas

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestTurnsStayOnTheirReplica(t *testing.T) {
	const conversations, turns = 12, 4
	c := newCluster(t)
	system := []object{{"role": "system", "content": "Be brief."}}
	// Each opening differs between conversations only in what should tell them apart.
	for name, open := range map[string]func(id string) (*conversation, any){
		"header": func(id string) (*conversation, any) { return &conversation{session: id}, "Hello" },
		"prompt_cache_key": func(id string) (*conversation, any) {
			return &conversation{fields: object{"prompt_cache_key": id}}, "Hello"
		},
		"metadata": func(id string) (*conversation, any) {
			return &conversation{fields: object{"metadata": object{"user_id": id}}}, "Hello"
		},
		"first message":  func(id string) (*conversation, any) { return &conversation{}, id },
		"after a system": func(id string) (*conversation, any) { return &conversation{messages: system}, id },
		"parts": func(id string) (*conversation, any) {
			return &conversation{messages: system}, []object{{"type": "text", "text": id}}
		},
		"beyond the balancer's buffer": func(id string) (*conversation, any) {
			return &conversation{fields: object{"padding": strings.Repeat("x", 300_000)}}, id
		},
	} {
		t.Run(name, func(t *testing.T) {
			homes := map[string]int{}
			for i := range conversations {
				talk, opening := open(fmt.Sprintf("%s, café %d", name, i))
				previous, err := c.say(talk, opening, 3, nil)
				must(t, err)
				homes[previous.replica]++
				for range turns - 1 {
					next, err := c.say(talk, "Go on.", 3, nil)
					must(t, err)
					if next.replica != previous.replica || next.cached < previous.prompt {
						t.Fatalf("conversation %d went from %+v to %+v", i, previous, next)
					}
					previous = next
				}
			}
			if len(homes) != 2 {
				t.Errorf("one replica got every conversation: %v", homes)
			}
			t.Logf("conversations by replica: %v; every later turn found the one before in the cache", homes)
		})
	}
}

func TestRestartDropsNoStream(t *testing.T) {
	const restarted, longStreams, longTokens = "replica-0", 3, 2000
	c := newCluster(t)
	session := 0
	home := func() string {
		got, err := c.say(&conversation{session: fmt.Sprint(session)}, "Hello", 1, nil)
		must(t, err)
		return got.replica
	}
	waitFor(t, "a conversation on "+restarted, func() bool { session++; return home() == restarted })

	var clients, begun sync.WaitGroup
	var stop atomic.Bool
	var short atomic.Int64
	finish := func() { stop.Store(true); clients.Wait() }
	defer finish()
	for range longStreams {
		begun.Add(1)
		clients.Go(func() {
			started := sync.OnceFunc(begun.Done)
			defer started()
			if got, err := c.say(&conversation{session: fmt.Sprint(session)}, "Hello", longTokens, started); err != nil || got.replica != restarted {
				t.Errorf("a long stream on %s: %v", got.replica, err)
			}
		})
	}
	for range 2 {
		clients.Go(func() {
			for !stop.Load() {
				if _, err := c.say(&conversation{}, fmt.Sprint("Hello ", short.Add(1)), 20, nil); err != nil {
					t.Errorf("a short stream: %v", err)
					return
				}
			}
		})
	}
	begun.Wait()

	old := c.replicas[restarted]
	must(t, old.Process.Signal(syscall.SIGTERM))
	waitFor(t, "the conversation to move", func() bool { return home() != restarted })
	must(t, old.Wait())
	c.startReplica(t, restarted)
	waitFor(t, "the conversation to return", func() bool { return home() == restarted })
	finish()

	_, drain, _ := strings.Cut(old.output(), "shutting down")
	if drained := strings.Count(drain, fmt.Sprintf("completion_tokens=%d ", longTokens)); drained != longStreams {
		t.Errorf("%d of %d long streams ended during the drain; the others prove nothing", drained, longStreams)
	}
	t.Logf("%d streams of %d tokens ran through the restart, beside %d short ones", longStreams, longTokens, short.Load())
}
