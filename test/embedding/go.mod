module example.com/embedding

go 1.27.3
