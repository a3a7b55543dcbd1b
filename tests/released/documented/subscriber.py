import msgspec
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect("tcp://127.0.0.1:5601")
socket.subscribe(b"proposals")
while True:
    topic, body = socket.recv_multipart()
    result = msgspec.msgpack.decode(body)["result"]
    print(result["index"], result["pose"], result["proposals"])
