"""Reading a source to its end."""


def drain(source):
    frames = []
    try:
        while True:
            frames += filter(None, [source.read()])
    except StopIteration:
        return frames
    finally:
        source.close()
