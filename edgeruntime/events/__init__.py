"""What tracked faces do over time. This stage consumes the faces of each frame, and never sees a picture."""
