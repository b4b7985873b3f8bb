package cli

import (
	"math"
	"os"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	"github.com/shirou/gopsutil/v3/net"
)

const megabyte, gigabyte = 1 << 20, 1 << 30

// figure is one measurement with its unit.
type figure struct {
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// measureMachine samples the machine for a span of time. The names and units are those of PM2's slist.
// A figure that the system does not give is left out.
func measureMachine(span time.Duration) map[string]figure {
	figures := map[string]figure{}
	add := func(name string, value float64, unit string) {
		figures[name] = figure{math.Round(value*1000) / 1000, unit}
	}
	before := transfers()
	began := time.Now()
	if busy, _ := cpu.Percent(span, false); len(busy) > 0 {
		add("CPU Usage", busy[0], "%")
	}
	time.Sleep(span - time.Since(began))
	for name, bytes := range transfers() {
		if earlier, known := before[name]; known && bytes >= earlier {
			add(name, float64(bytes-earlier)/megabyte/time.Since(began).Seconds(), "mb/s")
		}
	}
	if h := describeMachine(); h.Memory > 0 {
		add("RAM Total", float64(h.Memory), "b")
		add("RAM Available", float64(h.Available), "b")
		add("RAM Active", float64(h.Memory-h.Available), "b")
		add("RAM Usage", 100*float64(h.Memory-h.Available)/float64(h.Memory), "%")
	}
	partitions, _ := disk.Partitions(false)
	// A container may list no partition.
	for _, partition := range append(partitions, disk.PartitionStat{Mountpoint: "/"}) {
		if usage, err := disk.Usage(partition.Mountpoint); err == nil && usage.Total > 0 {
			add("fs:use:"+partition.Mountpoint, usage.UsedPercent, "%")
			add("fs:size:"+partition.Mountpoint, float64(usage.Total)/gigabyte, "gb")
		}
	}
	return figures
}

// transfers returns the bytes that the network interfaces and disks have moved since boot.
func transfers() map[string]uint64 {
	counts := map[string]uint64{}
	interfaces, _ := net.IOCounters(true)
	for _, i := range interfaces {
		counts["net:rx_5:"+i.Name] = i.BytesRecv
		counts["net:tx_5:"+i.Name] = i.BytesSent
	}
	disks, _ := disk.IOCounters()
	for name, d := range disks {
		if _, err := os.Stat("/sys/block/" + name + "/device"); err == nil { // A partition would count twice.
			counts["Disk Reads"] += d.ReadBytes
			counts["Disk Writes"] += d.WriteBytes
		}
	}
	return counts
}
