name: Hedged Bandits
