"""The parts of a model. Each is learned by a function from a training run and a model to a model that has that part."""
