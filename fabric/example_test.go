package fabric_test

import (
	"fmt"
	"log"

	"github.com/warpline/warpline/clock"
	"github.com/warpline/warpline/fabric"
)

// Three nodes send to a fourth, and take turns on its NIC.
func Example() {
	system, err := fabric.Load("slingshot-hosts")
	if err != nil {
		log.Fatal(err)
	}
	var c clock.Clock
	f, err := fabric.New(&c, system, fabric.Placement{Ranks: 4})
	if err != nil {
		log.Fatal(err)
	}
	for from := 1; from < 4; from++ {
		f.Send(&fabric.Transfer{From: from, To: 0, Bytes: 240_000, Arrived: clock.Func(func() {
			fmt.Printf("from rank %d after %.0f us\n", from, c.Now().Micros())
		})})
	}
	c.Run()
	fmt.Println("busiest:", f.Busiest(1)[0].Name)
	// Output:
	// from rank 1 after 11 us
	// from rank 2 after 21 us
	// from rank 3 after 31 us
	// busiest: node 0 NIC 0 in
}
