// Command faults crashes in the way that its argument names.
package main

/*
#include <pthread.h>
#include <stdlib.h>

int *volatile nowhere;

void *fault(void *unused) { *nowhere = 1; return NULL; }
void *give_up(void *unused) { abort(); }

static void in_thread(void *(*work)(void *)) {
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
}
*/
import "C"

import (
	"fmt"
	"os"
	"sync"

	_ "github.com/streamd-io/streamd/cmd/streamd/crash"
)

var (
	nowhere *int
	huge    []byte
)

func main() {
	switch os.Args[1] {
	case "panic":
		go panic("on purpose")
		select {}
	case "nil":
		*nowhere = 1
	case "recovered":
		defer func() { fmt.Println(recover()) }()
		*nowhere = 1
	case "fatal":
		new(sync.Mutex).Unlock()
	case "memory":
		huge = make([]byte, 1<<47)
	case "C fault":
		C.fault(nil)
	case "C abort":
		C.give_up(nil)
	case "C thread fault":
		C.in_thread((*[0]byte)(C.fault))
	case "C thread abort":
		C.in_thread((*[0]byte)(C.give_up))
	}
}
