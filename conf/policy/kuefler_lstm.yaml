# The same with a memory. The paper's is a GRU of 32.
defaults: [kuefler, _self_]
memory: {name: lstm, hidden: 32, window: 20, burn_in: 5}
