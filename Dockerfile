FROM --platform=$BUILDPLATFORM golang:1.26 AS build
# The image's Go may be an older patch release than go.mod asks for.
ENV GOTOOLCHAIN=auto CGO_ENABLED=0
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /pgratchet ./cmd/pgratchet

FROM alpine:3.23
# pg_dump 18 reads every source that pgratchet does.
RUN apk add --no-cache ca-certificates postgresql18-client
COPY --from=build /pgratchet /usr/local/bin/pgratchet
USER 65534:65534
ENTRYPOINT ["pgratchet"]
CMD ["run"]
