package worker

import (
	"fmt"
	"io"
	"net"
	"time"
)

// watchRemote returns when an RPC server has gone. The engine notices only a closed connection, and only when it
// next computes; on a machine that has vanished it would wait for ever. So this holds a second connection, which the
// system probes. It must come after the engine's own, since the server takes one client and leaves the next waiting.
func watchRemote(address string) error {
	dialer := net.Dialer{
		Timeout:         3 * time.Second,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 5},
	}
	for {
		connection, err := dialer.Dial("tcp", address)
		if err == nil {
			_, err = io.Copy(io.Discard, connection)
			_ = connection.Close()
		}
		if err != nil {
			return fmt.Errorf("the RPC server at %s has gone: %w", address, err)
		}
		time.Sleep(time.Second) // it has hung up in good order, as on a client that says nothing
	}
}
