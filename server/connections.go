package server

import (
	"container/list"
	"net"
	"net/http"
	"sync"
	"syscall"
)

// mostIdle returns how many connections may be open without a request. That leaves most descriptors for work.
func mostIdle() int {
	const most = 2048
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return most
	}
	return int(min(files.Cur/4, most))
}

// idleConnections closes the connection that has waited longest for a request, once there are too many.
type idleConnections struct {
	most int

	mu     sync.Mutex
	order  list.List
	places map[net.Conn]*list.Element
}

func newIdleConnections(most int) *idleConnections {
	return &idleConnections{most: most, places: map[net.Conn]*list.Element{}}
}

// track is an http.Server's ConnState.
func (c *idleConnections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(conn)
	if state == http.StateNew || state == http.StateIdle {
		c.places[conn] = c.order.PushBack(conn)
	}
	if c.order.Len() > c.most {
		oldest := c.order.Front().Value.(net.Conn)
		c.forget(oldest)
		_ = oldest.Close() // its client opens another
	}
}

func (c *idleConnections) forget(conn net.Conn) {
	if place := c.places[conn]; place != nil {
		c.order.Remove(place)
		delete(c.places, conn)
	}
}
