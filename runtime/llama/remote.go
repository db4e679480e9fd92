package llama

// #include "shim.h"
import "C"

import (
	"fmt"
	"time"
)

// remoteTimeout bounds the wait for an RPC server, which serves one client at a time and lets others wait for ever.
const remoteTimeout = 5 * time.Second

// Connect adds the devices of llama.cpp's RPC server at HOST:PORT to Devices. From then on the engine aborts if that
// server goes away. After an error the engine must not be used.
func Connect(address string) error {
	initialize()
	if !C.shim_has_rpc() {
		return fmt.Errorf("%s has no RPC back end; `make engine LLAMA_PREFIX=DIR` adds one that was built with -DGGML_RPC=ON", Name())
	}
	connected := make(chan bool, 1)
	go func() {
		var arrays cArrays
		defer arrays.free()
		connected <- bool(C.shim_connect(arrays.text(address)))
	}()
	select {
	case ok := <-connected:
		if !ok {
			return failure("there is no RPC server of this engine's version at " + address)
		}
		return nil
	case <-time.After(remoteTimeout):
		return fmt.Errorf("the RPC server at %s does not answer; it serves one model at a time", address)
	}
}
