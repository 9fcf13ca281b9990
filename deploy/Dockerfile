# From the top of the source tree: docker build -f deploy/Dockerfile -t gpumemtop .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -buildvcs=false -ldflags='-s -w' -o /gpumemtop ./cmd/gpumemtop

# The observer needs only libc. NVIDIA's container runtime adds NVML.
FROM debian:12-slim
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=utility
COPY --from=build /gpumemtop /usr/bin/gpumemtop
EXPOSE 9747
ENTRYPOINT ["/usr/bin/gpumemtop"]
CMD ["serve"]
