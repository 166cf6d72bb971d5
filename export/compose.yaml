services:
  earkit:
    build: .
    platform: linux/amd64
    # The server has no authentication, so only this machine may reach it.
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    # Mounted over the image's copy, so that a new export is served without a restart.
    volumes:
      - ./models/earkit:/models/earkit:ro
