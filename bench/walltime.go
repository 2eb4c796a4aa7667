package main

func (b *bench) interpreterTime() error {
	return b.wallTime("Interpreter wall time, default arguments", usualTask, b.ours("interp"), wazeroInterpreter)
}

func (b *bench) meshTime() error {
	return b.wallTime("Mesh wall time, default arguments", usualTask, b.ours("mesh"), wazeroInterpreter)
}

func (b *bench) hostTime() error {
	return b.wallTime("Host wall time, large arguments", largeTask, b.ours("host"), wazeroCompiler, wasmer)
}

func usualTask(w workload) task { return w.usual }
func largeTask(w workload) task { return w.large }

func (b *bench) wallTime(title string, taskOf func(workload) task, ours runner, peers ...runner) error {
	peers = installed(peers...)
	columns := []column{{ours.name, seconds}}
	for _, peer := range peers {
		columns = append(columns, column{peer.name, seconds}, column{"Speedup over it", ratio})
	}
	return tabulate(title, b.workloads, columns, func(w workload) ([]float64, error) {
		costs, err := b.race(append([]runner{ours}, peers...), taskOf(w))
		if err != nil {
			return nil, err
		}
		values := []float64{costs[0].seconds}
		for _, peer := range costs[1:] {
			values = append(values, peer.seconds, peer.seconds/costs[0].seconds)
		}
		return values, nil
	})
}
