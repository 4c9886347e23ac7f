"""What every folder of the trainer uses: shape arithmetic, threads, random numbers and progress."""
