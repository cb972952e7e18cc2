package decode

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"
)

// builtinImports is a FileDescriptorSet of confluent/ and google/type/, which schemas import
// with no reference. test/records/builtin_imports.py writes it from their makers' packages.
//
//go:embed builtin_imports.binpb
var builtinImports []byte

// rootFile is the name under which a record's own schema is compiled.
const rootFile = "(schema)"

func compileProtobuf(ctx context.Context, root string, references []reference) (func([]byte) (json.RawMessage, error), error) {
	texts := map[string]string{rootFile: root}
	for _, ref := range references {
		texts[ref.name] = ref.text
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		if text, ok := texts[path]; ok {
			return protoFile(path, text)
		}
		return builtinImport(path)
	}))}
	files, err := compiler.Compile(ctx, rootFile)
	if err != nil {
		return nil, err
	}
	_, notBase64 := base64.StdEncoding.DecodeString(root)
	fromSource := notBase64 != nil
	file, types := files[0], linker.ResolverFromFile(files[0])
	return func(body []byte) (json.RawMessage, error) {
		descriptor, body, err := messageType(file, fromSource, body)
		if err != nil {
			return nil, err
		}
		message := dynamicpb.NewMessage(descriptor)
		if err := (proto.UnmarshalOptions{Resolver: types}).Unmarshal(body, message); err != nil {
			return nil, err
		}
		packed := &anyTypes{Resolver: types}
		document, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true, Resolver: packed}.Marshal(message)
		if err == nil {
			document, err = compact(document) // protojson varies its spaces on purpose.
		}
		if err != nil {
			return nil, err
		}
		return document, cmp.Or(packed.err, unknownFields(message))
	}, nil
}

// protoFile reads source text, or the base64 descriptor that some clients register. Source is never valid base64.
func protoFile(path, text string) (protocompile.SearchResult, error) {
	serialized, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return protocompile.SearchResult{Source: strings.NewReader(text)}, nil //nolint:nilerr // It is source.
	}
	file := new(descriptorpb.FileDescriptorProto)
	err = proto.Unmarshal(serialized, file)
	file.Name = &path
	nameForJSON(file.MessageType)
	return protocompile.SearchResult{Proto: file}, err
}

// nameForJSON fills in what generated code leaves out of its descriptors, and the compiler wants distinct.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.Field {
			field.JsonName = cmp.Or(field.JsonName, field.Name)
		}
		nameForJSON(message.NestedType)
	}
}

func builtinImport(path string) (protocompile.SearchResult, error) {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(builtinImports, &set); err != nil {
		return protocompile.SearchResult{}, err
	}
	for _, file := range set.File {
		if file.GetName() == path {
			nameForJSON(file.MessageType)
			return protocompile.SearchResult{Proto: file}, nil
		}
	}
	return protocompile.SearchResult{}, fmt.Errorf("it imports %s, but has no reference of that name", path)
}

// messageType reads the path, through the file's nested messages, that comes before the message.
func messageType(file protoreflect.FileDescriptor, fromSource bool, body []byte) (message protoreflect.MessageDescriptor, rest []byte, err error) {
	const deepest = 100
	path, rest, err := new(sr.ConfluentHeader).DecodeIndex(body, deepest)
	if err != nil {
		return nil, nil, errors.New("the index of its message type is malformed")
	}
	candidates := file.Messages()
	for _, index := range path {
		if message = nthMessage(candidates, index, fromSource); message == nil {
			return nil, nil, fmt.Errorf("the schema has no message type at index %v", path)
		}
		candidates = message.Messages()
	}
	return message, rest, nil
}

// nthMessage counts as the serializers do, in the schema as it is registered: source text
// does not show the entry type that each map adds.
func nthMessage(messages protoreflect.MessageDescriptors, n int, fromSource bool) protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		if message := messages.Get(i); !fromSource || !message.IsMapEntry() {
			if n == 0 {
				return message
			}
			n--
		}
	}
	return nil
}

// anyTypes shows an Any of a type that the schema does not import as empty, and notes that.
type anyTypes struct {
	linker.Resolver
	err error
}

func (t *anyTypes) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	if found, err := t.Resolver.FindMessageByURL(url); err == nil {
		return found, nil
	}
	t.err = fmt.Errorf("an Any holds %s, which the schema does not import", url)
	return new(emptypb.Empty).ProtoReflect().Type(), nil
}

// unknownFields reports what the JSON leaves out. Almost any bytes parse as unknown fields.
func unknownFields(message protoreflect.Message) error {
	return protorange.Range(message, func(values protopath.Values) error {
		if last := values.Index(-1); last.Step.Kind() == protopath.UnknownAccessStep {
			return fmt.Errorf("%s has %d bytes of unknown fields", values.Path[:len(values.Path)-1], len(last.Value.Bytes()))
		}
		return nil
	})
}
